"""training_step.py WIDTH [anomaly]: prints the least CPU time of a transformer's step, in ms."""
import contextlib
import sys
import time
import warnings

import torch
from torch import nn

WIDTH = int(sys.argv[1])
LENGTH, STEPS = WIDTH // 2, max(8, 1500 // WIDTH)

warnings.simplefilter("ignore")
torch.set_num_threads(1)
model = nn.TransformerEncoder(nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True), 2)
optimiser = torch.optim.AdamW(model.parameters())
x, mask = torch.randn(4, LENGTH, WIDTH), nn.Transformer.generate_square_subsequent_mask(LENGTH)
times = []
with torch.autograd.detect_anomaly() if "anomaly" in sys.argv else contextlib.nullcontext():
    for _ in range(STEPS):
        start = time.process_time()
        optimiser.zero_grad()
        model(x, mask).square().mean().backward()
        optimiser.step()
        times.append(time.process_time() - start)
print(min(times) * 1e3)
