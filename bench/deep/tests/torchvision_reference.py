"""What torchvision makes of the same weights and batches; `torchvision.rs` compares.

python3 torchvision_reference.py ARCHITECTURE frozen|training WEIGHTS INPUTS OUTPUTS
"""

import sys

import torch
import torchvision
from safetensors.torch import load_file, save_file


def main(architecture: str, batch_norm: str, weights: str, inputs: str, outputs: str) -> None:
    given = load_file(inputs)
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    batches = normalise(given["pixels"].permute(0, 1, 4, 2, 3).contiguous() / 255)

    model = torchvision.models.get_model(architecture)
    model.load_state_dict(load_file(weights))
    width = model.fc.in_features
    model.fc = torch.nn.Identity()
    with torch.no_grad():
        results = {"features": model.eval()(batches[0])}

    model.fc = torch.nn.Linear(width, len(given["fc.bias"]))
    model.fc.load_state_dict(
        {"weight": given["fc.weight"].view(-1, width), "bias": given["fc.bias"]}
    )
    model.train(batch_norm == "training")
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, weight_decay=1e-2)
    for batch in batches:
        optimiser.zero_grad()
        torch.autograd.backward(
            torch.nn.functional.cross_entropy(model(batch), given["labels"].long())
        )
        optimiser.step()

    for name, value in model.state_dict().items():
        results[name] = value.permute(0, 2, 3, 1) if value.dim() == 4 else value
    save_file({name: value.float().contiguous() for name, value in results.items()}, outputs)


if __name__ == "__main__":
    main(*sys.argv[1:])
