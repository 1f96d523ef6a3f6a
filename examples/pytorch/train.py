"""A small network in PyTorch as a row of a suite. shiftbench adds the job's path to the command."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn

job = json.loads(Path(sys.argv[-1]).read_text())
side, width, train = job["model"]["image_size"], job["settings"]["width"], job["train"]
torch.manual_seed(job["seed"])


def load(*tables: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The images of these CSV files, and their labels if they have any."""
    rows = [row for table in tables for row in csv.DictReader(Path(table).read_text().splitlines())]
    pixels = np.stack([Image.open(row["path"]).convert("RGB").resize((side, side)) for row in rows])
    labels = torch.tensor([int(row["label"]) for row in rows if "label" in row])
    return (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255).to(job["device"]), labels


def block(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]


network = nn.Sequential(
    *block(3, width),
    *block(width, 2 * width),
    *block(2 * width, 4 * width),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(4 * width, len(job["classes"])),
).to(job["device"])
optimiser = torch.optim.Adam(network.parameters(), train["learning_rate"])
images, labels = load(*(source["train"] for source in job["sources"]))
for _ in range(train["steps"]):
    batch = torch.randint(len(labels), [train["batch_size"] * len(job["sources"])])
    loss = nn.functional.cross_entropy(network(images[batch]), labels[batch].to(job["device"]))
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()

with torch.no_grad():
    probabilities = network.eval()(load(job["target"])[0]).softmax(1)
np.savetxt(job["predictions"], probabilities.cpu().numpy(), delimiter=",")
