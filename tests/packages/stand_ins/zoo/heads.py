from torch import nn


class Head(nn.Sequential):
    kinds = {}  # noqa: RUF012

    def __init_subclass__(cls):
        Head.kinds[cls.__name__] = cls

    @staticmethod
    def named(name):
        return Head.kinds[name]()


class Logits(Head):
    def __init__(self):
        super().__init__(nn.Linear(4, 4))


class Probabilities(Head):
    def __init__(self):
        super().__init__(nn.Linear(4, 4), nn.Sigmoid())
