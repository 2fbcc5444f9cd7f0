"""What must be done, as root, before Compose starts a run. A program: the `setup` container runs it."""

import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from cotick.bus.private import password_line
from cotick.launch.deploy.service import BROKER, BROKER_USER_ID, PASSWORD_FILE, RESULTS, USER_ID
from cotick.runs.files import replace_file

LOGINS: Final = Path("/logins")  # a volume for each, since a container can be given a volume but not a file
CONFIGS: Final = Path("/configs")
STATE: Final = Path("/state")  # as in the script
SCRIPT: Final = Path("/etc/cotick/supervise.sh")


def credentials(logins: Iterable[str], known: Mapping[str, str]) -> dict[str, str]:
    """A password for each login, new unless it is known. The broker gets their hashes instead."""
    passwords = {name: known.get(name) or secrets.token_urlsafe(24) for name in logins if name != BROKER}
    hashes = "".join(password_line(*login) for login in passwords.items())
    return passwords | {BROKER: hashes} if passwords else {}


def set_up() -> None:
    files = {folder.name: folder / Path(PASSWORD_FILE).name for folder in LOGINS.glob("*")}
    known = {name: file.read_text() for name, file in files.items() if file.exists()}
    for name, secret in credentials(files, known).items():
        replace_file(files[name], secret.encode(), mode=0o440)
        owner = BROKER_USER_ID if name == BROKER else USER_ID
        os.chown(files[name], owner, owner)
    # Containers read these as other users, whatever the umask was when they were checked out or copied.
    for config in CONFIGS.iterdir():
        if (mode := config.stat().st_mode) & 0o444 != 0o444:
            config.chmod(mode | 0o444)
    for trace in STATE.iterdir():  # of the last start's end
        trace.unlink()
    os.chown(STATE, USER_ID, USER_ID)
    STATE.chmod(0o775)  # a gateway may run as the owner of its device's key, in our group
    # Compose makes a missing folder as root. This way the coordinator writes it, and whoever wrote
    # the deployment can still resume, move or delete what is in it.
    os.chown(RESULTS, USER_ID, SCRIPT.stat().st_gid)
    Path(RESULTS).chmod(0o2775)


if __name__ == "__main__":
    set_up()
