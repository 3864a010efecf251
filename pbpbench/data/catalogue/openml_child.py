"""A script: fetch OpenML's data set ID, and print what is known of it as JSON.

It takes the ARFF file. If there is none and a FOLDER is given, the Parquet file goes there.
"""

import errno
import json
import os
import sys
from functools import partialmethod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

TIMEOUTS = 5, 60
"""Seconds to connect to each of a host's addresses, and to wait for more of a reply."""


def main(identifier: str, folder: str = "") -> None:
    import openml
    from requests import Session

    # The library sets none, so one dead address would use up the whole deadline.
    Session.request = partialmethod(Session.request, timeout=TIMEOUTS)  # type: ignore[assignment, method-assign]
    if server := os.environ.get("PBPBENCH_OPENML_SERVER"):
        openml.config.server = server
    openml.config.set_retry_policy("human", n_retries=2)
    try:
        try:
            described = _arff(int(identifier))
        except openml.exceptions.OpenMLHashException:
            raise
        except Exception:
            address = f"{openml.config.server}/data/{identifier}"
            if not (folder and (described := _parquet(address, Path(folder, "table.parquet")))):
                raise
    except (KeyError, SyntaxError):
        sys.exit("the server's reply does not describe a data set")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            sys.exit(errno.ENOSPC)
        sys.exit(f"no connection to the server ({type(error).__name__})")
    except Exception as error:
        sys.exit(" ".join(str(error).split())[:300] or type(error).__name__)
    print(json.dumps(described))


def _arff(identifier: int) -> dict[str, Any]:
    import openml

    found = openml.datasets.get_dataset(identifier, download_data=True)
    ignored = [found.row_id_attribute, *(found.ignore_attribute or [])]
    return _describe(found.data_file, found.default_target_attribute, ignored)


def _parquet(address: str, path: Path) -> dict[str, Any]:
    """Empty if there is none. The library cannot describe a set that has no ARFF file."""
    import requests

    description = ElementTree.fromstring(requests.get(address).content)
    if not (url := description.findtext("{*}parquet_url")):
        return {}
    if not (reply := requests.get(url)).ok:
        return {}
    path.write_bytes(reply.content)
    names = ("{*}row_id_attribute", "{*}ignore_attribute")
    ignored = [each.text for name in names for each in description.findall(name)]
    return _describe(path, description.findtext("{*}default_target_attribute"), ignored)


def _describe(path: Any, target: str | None, ignored: list[Any]) -> dict[str, Any]:
    return {"path": str(path), "target": target, "ignored": [name for name in ignored if name]}


if __name__ == "__main__":
    main(*sys.argv[1:])
