"""Labels images with an exported ResNet, in torchvision alone.

python3 load.py MODEL IMAGE...
"""

import json
import sys

import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn
from torchvision import models, transforms

path, *images = sys.argv[1:]
with open(path, "rb") as file:
    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
card = {key: json.loads(text) for key, text in header["__metadata__"].items()}
classes, view, head = card["classes"], card["input"], card["classifier"]["model"]
assert not card["preprocess"], "the features need the steps in card['preprocess'] before fc"

network = models.get_model(view["architecture"], num_classes=len(classes))
if width := head["head_width"]:
    norm = nn.BatchNorm1d(width) if head["head_norm"] else nn.Identity()
    hidden = nn.Linear(network.fc.in_features, width)
    network.fc = nn.Sequential(hidden, norm, nn.ReLU(), nn.Linear(width, len(classes)))
network.load_state_dict(load_file(path))
network.eval()

side = view["image_size"]
prepare = transforms.Compose(
    [
        transforms.Resize([round(side / view["centre_crop"])] * 2),
        transforms.CenterCrop(side),
        transforms.ToTensor(),
        transforms.Normalize(view["mean"], view["std"]),
    ]
)
for image in images:
    upright = ImageOps.exif_transpose(Image.open(image)).convert("RGB")
    with torch.no_grad():
        confidence, index = network(prepare(upright)[None]).softmax(1).max(1)
    print(json.dumps([classes[index], confidence.item()]))
