"""What is predicted: real and generated data, and the splits."""
