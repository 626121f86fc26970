"""torch_transformer.py [FAULT]: trains a small transformer whose masks hold -inf, and prints a hash
of all that came of it. A comment names each line that the tests look for.
"""
import hashlib
import math
import sys

import torch
from torch import nn

FAULT = sys.argv[1] if len(sys.argv) > 1 else None
WORDS, WIDTH, LENGTH = 11, 8, 5


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=True)
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, words, step):
        later = torch.full((LENGTH, LENGTH), -math.inf).triu(1)
        x = self.layer(self.embed(words), later)
        hidden = later.isinf()
        if FAULT == "forward" and step == 1:
            hidden[2] = True
        scores = (x @ x.transpose(1, 2)).masked_fill(hidden, -math.inf)  # mask
        x = scores.softmax(-1) @ x  # softmax
        gap = x - x.detach() * (1 if FAULT == "backward" and step == 1 else 0.5)
        x = x + gap.square().sum(-1, keepdim=True).sqrt()  # distance
        return self.head(x) * (1.001 if FAULT == "scale" and step == 1 else 1)  # scale


def main():
    torch.set_num_threads(1)
    torch.manual_seed(2 if FAULT == "seed" else 1)
    model = Model()
    optimiser = torch.optim.AdamW(model.parameters())
    outcome = hashlib.sha256()
    for step in range(3):
        words = torch.randint(WORDS, (2, LENGTH + 1))
        if FAULT == "data" and step == 2:
            words.numpy()[0] = 0
        guesses = model(words[:, :-1], step)
        loss = nn.functional.cross_entropy(guesses.flatten(0, 1), words[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        outcome.update(repr(loss.item()).encode())
    for tensor in *model.parameters(), torch.get_rng_state():
        outcome.update(tensor.detach().numpy().tobytes())
    print(outcome.hexdigest())


if __name__ == "__main__":
    main()
