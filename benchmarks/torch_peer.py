"""The plain PyTorch loop that search_speed.py races against: one trial at a time, with stock layers."""

from typing import Any

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Network(nn.Module):
    def __init__(self, kind: str, units: int, dropout: float, activation: str) -> None:
        super().__init__()
        self.kind, both = kind, kind.startswith("bi")
        if kind == "tdnn":
            activate = {"tanh": nn.Tanh(), "relu": nn.ReLU(), "leaky-relu": nn.LeakyReLU(0.2)}[activation]
            self.body, width = nn.Sequential(nn.Conv1d(1, units, 5), activate, nn.Flatten()), 48 * units
        else:
            cell = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}[kind.removeprefix("bi")]
            self.body, width = cell(1, units, batch_first=True, bidirectional=both), units * (1 + both)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, 1))
        # Start as our networks do, so that the losses can be compared: Glorot weights, and an open forget gate.
        for name, parameter in self.named_parameters():
            if "weight" in name:
                nn.init.xavier_uniform_(parameter.data.view(len(parameter), -1))
            else:
                parameter.data.zero_()[units : 2 * units] = "lstm" in kind and "bias_ih" in name

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.kind == "tdnn":
            return self.head(self.body(x.transpose(1, 2)) / 48**0.5)
        final = self.body(x)[1]
        return self.head(torch.cat(list(final[0] if "lstm" in self.kind else final), 1))


def train(examples: Any, check: Any, trial: tuple[Any, ...], epochs: int) -> float:
    """The best validation loss. The data stays on the device, and the host waits for it once an epoch."""
    kind, units, _, batch_size, learning_rate, dropout, activation, seed = trial
    torch.manual_seed(seed)
    x, y, check_x, check_y = (
        torch.tensor(part, device=DEVICE) for own in (examples, check) for part in (own.inputs.sequence, own.target)
    )
    network, best = Network(kind, units, dropout, activation).to(DEVICE), float("inf")
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, eps=1e-7)
    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(x), device=DEVICE).split(batch_size):
            optimiser.zero_grad()
            nn.functional.mse_loss(network(x[rows]), y[rows]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
        network.eval()
        with torch.no_grad():
            best = min(best, nn.functional.mse_loss(network(check_x), check_y).item())
    return best
