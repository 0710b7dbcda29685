"""Makes digits.onnx, a small network that reads 8x8 handwritten digits, and digits.npz, 32 real inputs.

Needs torch, onnxscript and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of
Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent

torch.manual_seed(0)
digits = load_digits()
images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
labels = torch.tensor(digits.target)
train, test = slice(1500), slice(1500, None)

network = nn.Sequential(
    nn.Conv2d(1, 16, 3, padding=1),
    nn.BatchNorm2d(16),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(32 * 4 * 4, 10),
)
optimizer = torch.optim.Adam(network.parameters(), 3e-3)
for _epoch in range(20):
    for batch in torch.randperm(train.stop).split(50):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
        optimizer.step()
network.eval()
print(f"held-out accuracy: {(network(images[test]).argmax(1) == labels[test]).float().mean():.1%}")

model = torch.onnx.export(
    network,
    (images[:2],),
    input_names=["image"],
    output_names=["scores"],
    dynamic_shapes=({0: "batch"},),
).model_proto
for node in model.graph.node:
    node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported it
onnx.save(model, HERE / "digits.onnx")
np.savez_compressed(HERE / "digits.npz", image=images[test][:32].numpy())
