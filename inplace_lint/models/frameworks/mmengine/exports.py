"""The dotted names under which mmengine and mmcv export a definition."""


def exported(name: str, *packages: str) -> list[str]:
    """The name in each of some modules, and in the packages above them, which export it too."""
    found = []
    for package in packages:
        parts = package.split(".")
        found += [".".join([*parts[:end], name]) for end in range(1, len(parts) + 1)]
    return found
