"""Reads a bundle and writes it again with a new `dqn.zip`. The web server runs this, and so never imports torch."""

import sys

from idsenv.agent.export import with_stock_dqn
from idsenv.data.reading.sources import Source
from idsenv.detector import load_model

if __name__ == "__main__":
    model = load_model(Source.upload("model", sys.stdin.buffer.read()))
    sys.stdout.buffer.write(with_stock_dqn(model).to_bytes())
