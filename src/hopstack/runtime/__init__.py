"""What any job needs: memory and disk, threads and Ray, progress and messages."""
