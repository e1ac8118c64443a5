"""A Griffe extension: parameters that share a description stay one entry in the manual."""

from itertools import groupby

import griffe


class SharedDescriptions(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_) -> None:
        for section in obj.docstring.parsed if obj.docstring else ():
            if isinstance(section, griffe.DocstringSectionParameters):
                runs = groupby(section.value, key=lambda entry: entry.description)
                section.value = [joined(list(entries)) for _, entries in runs]


def joined(entries: list[griffe.DocstringParameter]) -> griffe.DocstringParameter:
    if len(entries) == 1:
        return entries[0]
    names = ", ".join(entry.name for entry in entries)
    return griffe.DocstringParameter(names, description=entries[0].description)
