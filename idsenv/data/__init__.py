"""File -> Dataset -> Split -> Encoder."""

from idsenv.data.audit.summary import Summary, summarise
from idsenv.data.dataset import Dataset
from idsenv.data.demo import demo_dataset
from idsenv.data.encoder import Encoder
from idsenv.data.loading import load_dataset
from idsenv.data.split import Split, make_split

__all__ = ["Dataset", "Encoder", "Split", "Summary", "demo_dataset", "load_dataset", "make_split", "summarise"]
