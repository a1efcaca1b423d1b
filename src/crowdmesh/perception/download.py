"""One file from the Hugging Face hub, through its own client, and the cause if that fails."""

import logging
import ssl
from typing import BinaryIO

from huggingface_hub import constants, file_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, httpx

from crowdmesh.errors import CrowdmeshError


def disable_telemetry() -> None:
    """The client reads its variable of this name at import, which the user's program may have done already."""
    constants.HF_HUB_DISABLE_TELEMETRY = True


def append_rest(file: BinaryIO, repository: str, revision: str, filename: str) -> None:
    """Download what `file` still lacks. `hf_hub_download` cannot: it starts from nothing on each call."""
    disable_telemetry()
    logging.getLogger(file_download.__name__).setLevel(logging.ERROR)  # It would print two lines for each retry.
    url, headers = hf_hub_url(repository, filename, revision=revision), build_hf_headers()
    try:
        file_download.http_get(url, file, resume_size=file.tell(), headers=headers, displayed_filename=repository)
    except (httpx.HTTPError, httpx.InvalidURL, OfflineModeIsEnabled, ssl.SSLError, FileNotFoundError) as error:
        host = constants.ENDPOINT.rpartition("@")[2]
        raise CrowdmeshError(f"cannot download {repository} from {host}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    match error:
        case OfflineModeIsEnabled():
            return "offline mode is on (HF_HUB_OFFLINE), and the first use needs the network"
        case HfHubHTTPError():
            return f"{_refusal(error.response.status_code)} (HTTP {error.response.status_code})"
        case httpx.TimeoutException():
            return "timed out; run again to resume, or raise HF_HUB_DOWNLOAD_TIMEOUT"
        case httpx.ConnectError() if "certificate" in str(error).lower():
            return "its certificate is not trusted; SSL_CERT_FILE names a file of trusted ones"
        case ssl.SSLError() | FileNotFoundError():
            return "the certificates in SSL_CERT_FILE cannot be read"
        case httpx.ConnectError():
            return f"no connection ({error}); the first use needs the network, later ones do not"
        case httpx.NetworkError() | httpx.RemoteProtocolError():
            return "the connection broke; run again to resume"
        case httpx.ProxyError():
            return f"the proxy refused ({error})"
        case httpx.InvalidURL() | httpx.UnsupportedProtocol():
            return "HF_ENDPOINT is not an http or https address"
    return str(error)


def _refusal(status: int) -> str:
    match status:
        case 401 | 403:
            return "access was refused; check the token in HF_TOKEN or of `hf auth login`, though the hub needs none"
        case 404:
            return "the file was not found there"
        case 429:
            return "the rate limit was reached; try later, or set HF_TOKEN"
    return "a server error; try later" if status >= 500 else "the request was refused"
