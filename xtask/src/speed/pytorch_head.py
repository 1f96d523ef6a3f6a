"""SAFN's head on cached features, as a careful PyTorch user would write it.

python3 pytorch_head.py WIDTH CLASSES BATCH STEPS
"""

import sys
import time

import torch
from torch import nn

width, classes, batch, steps = map(int, sys.argv[1:])
source, target, labels = torch.rand(800, width), torch.rand(800, width), torch.arange(800) % classes
head = nn.Sequential(nn.Linear(width, 1000), nn.BatchNorm1d(1000), nn.ReLU(), nn.Dropout(0.5))
classifier = nn.Linear(1000, classes)
parameters = [*head.parameters(), *classifier.parameters()]
optimiser = torch.optim.SGD(parameters, 1e-3, momentum=0.9, weight_decay=5e-4, fused=True)

start = 0.0
for step in range(-2, steps):
    if step == 0:
        start = time.perf_counter()
    drawn = torch.randint(800, [2, batch])
    features = [head(rows) * 0.5**0.5 for rows in (source[drawn[0]], target[drawn[1]])]
    loss = nn.functional.cross_entropy(classifier(features[0]), labels[drawn[0]])
    for norms in (rows.norm(dim=1) for rows in features):
        loss = loss + 0.05 * (norms - norms.detach() - 1).square().mean()
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()
print(f"samples/s {2 * batch * steps / (time.perf_counter() - start):.1f}")
