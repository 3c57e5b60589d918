"""The `.ts` format: `@` tags, then a series per line, with channels and label split by colons."""

from pathlib import Path

from softclt.data import text
from softclt.data.dataset import Split
from softclt.errors import InputError


def read_ts(path: Path) -> Split:
    header, lines = text.split_at_data_tag(path)
    tags = {line.text.split()[0].lower(): line.text.split()[1:] for line in header}

    def is_true(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    if is_true("@timestamps"):
        raise InputError(f"{path} has @timeStamps true. Only evenly spaced values can be read.")
    if not is_true("@classlabel"):
        raise InputError(f"{path} has no class labels: its header lacks @classLabel true.")

    records = []
    for line in lines:
        *channels, label = line.text.split(":")
        if not channels:
            raise line.error("no ':' and class label after the values. Is the file cut short?")
        values = [text.parse_values(channel.split(","), line) for channel in channels]
        records.append(text.Record(line, values, text.parse_label(label)))
    text.require_declared_labels(records, tags["@classlabel"][1:])
    if is_true("@equallength"):
        text.require_equal_lengths(records, "The header says @equalLength true.")
    return text.assemble(path, records)
