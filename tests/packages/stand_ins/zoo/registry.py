_BUILDERS = {}


def register(builder):
    _BUILDERS[builder.__name__] = builder
    return builder


def create_model(name, **options):
    return _BUILDERS[name](**options)
