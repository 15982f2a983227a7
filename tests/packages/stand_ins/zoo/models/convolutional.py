from collections import OrderedDict

from torch import nn

from ..registry import register


class ConvBlock(nn.Sequential):
    def __init__(self, activation=nn.ReLU, norm=nn.BatchNorm1d):
        last = activation(inplace=True) if activation else nn.Identity()
        super().__init__(OrderedDict(conv=nn.Conv1d(4, 4, 1), norm=norm(4), relu=last))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4))

    def forward(self, x):
        out = self.body(x)
        out += x
        return out


class Backbone(nn.Module):
    def __init__(self, depth=2, **options):
        super().__init__()
        self.features = nn.Sequential(*[ConvBlock(**options) for _ in range(depth)])
        self.relu = nn.ReLU(inplace=True)
        self.head = nn.Conv1d(4, 2, 1)

    def forward(self, x):
        return self.head(self.features(x))


@register
def with_relu(**options):
    return ConvBlock(**options)


@register
def without_relu(**options):
    return ConvBlock(activation=None, **options)
