"""An uploaded file as a source, under the limit that applies on this server."""

from streamlit.runtime.uploaded_file_manager import UploadedFile

from idsenv.data.reading.sources import MAX_UPLOAD_BYTES, Source
from idsenv.store import caps
from idsenv.ui.hosting import mode


def source_of(file: UploadedFile, among: int = 1) -> Source:
    """In a class, files that make one dataset share the limit."""
    limit = (caps.UNPACKED_MB << 20) // among if mode.is_classroom else MAX_UPLOAD_BYTES
    return Source.upload(file.name, file.getvalue(), limit)
