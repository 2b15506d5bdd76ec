"""Normalisation layers by name."""

from torch import Tensor, nn

from hopstack.runtime.messages import unknown_name

NORMS = ("batch", "layer", "none")


class BatchNorm(nn.BatchNorm1d):
    """Batch norm that also takes a batch of one row, which it treats as in evaluation."""

    def forward(self, x: Tensor) -> Tensor:
        from_batch = self.training and len(x) > 1
        statistics = self.running_mean, self.running_var
        return nn.functional.batch_norm(
            x, *statistics, self.weight, self.bias, from_batch, eps=self.eps
        )


def make_norm(name: str, channels: int, eps: float) -> nn.Module:
    if name not in NORMS:
        raise unknown_name("norm", name, NORMS)
    return {"batch": BatchNorm, "layer": nn.LayerNorm, "none": nn.Identity}[name](channels, eps)
