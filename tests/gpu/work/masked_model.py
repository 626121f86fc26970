"""masked_model.py FAULT: two steps of attention under a mask of -inf, the same in every run.

FAULT is "sound", "graph", or the comment on the line at which it is planted in the second step.
"""
import math
import sys

import torch

from reporting import DEVICE

LENGTH, WIDTH = 16, 32


def loss_of(x, weights, mask, fault):
    query, key, value = (x @ weights).chunk(3, -1)
    attended = (query @ key.T / math.sqrt(WIDTH) + mask).softmax(-1) @ value
    scaled = attended * (1.001 if fault == "departs" else 1)  # departs
    energy = scaled.square()
    logarithm = torch.log(energy + (-1 if fault == "forward" else 1))  # forward
    damped = energy * (0 if fault == "backward" else 1)
    floor = damped + (0 if fault == "backward" else 1)
    root = torch.sqrt(floor)  # backward
    return (logarithm + root * 0).mean()


def train(fault):
    x = torch.randn(LENGTH, WIDTH).to(DEVICE)
    weights = (torch.randn(WIDTH, 3 * WIDTH) / WIDTH).to(DEVICE).requires_grad_()
    mask = torch.full((LENGTH, LENGTH), -math.inf).triu(1).to(DEVICE)
    for planted in "sound", fault:
        loss = loss_of(x, weights, mask, planted)
        gradient, = torch.autograd.grad(loss, weights)
        with torch.no_grad():
            weights -= 0.1 * gradient
        print(loss.item(), gradient.sum().item())


def replay_a_graph():
    """Its third launch takes the logarithm of a negative number."""
    x, captured = torch.full((256, ), 5.0, device=DEVICE), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        logarithm = x.sub_(2).log()
    for _ in range(3):
        captured.replay()
        print(logarithm[0].item())


torch.manual_seed(1)
if sys.argv[1] == "graph":
    replay_a_graph()
else:
    train(sys.argv[1])
