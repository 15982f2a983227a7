from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 4)
        self.processor = lambda layer, x: layer.scores(x) @ x

    def set_processor(self, processor):
        self.processor = processor

    def scores(self, x):
        return (self.project(x) @ x.T).softmax(-1)

    def forward(self, x):
        return self.processor(self, x)
