"""Matching a label as someone typed it to a label in the logs."""

Label = str | int | float | bool


def label_key(label: object) -> str:
    """Equal for two spellings of one label: " Treat" and "treat"; 1, 1.0 and "1"."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return str(label).strip().casefold()
