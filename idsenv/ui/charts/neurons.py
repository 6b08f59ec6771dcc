"""Hidden neurons against classes, and one neuron's response over two features."""

from dataclasses import replace

import numpy as np

from idsenv.detector.neurons import Neurons
from idsenv.detector.surface import FeatureGrid
from idsenv.rates import Rate
from idsenv.ui.charts.chart import Chart, colour
from idsenv.ui.charts.runs import heat_map, rows_height, with_small_counts
from idsenv.ui.charts.surface import cells, grid_layout, grid_table, record_mark

_SHARE_OF_WIDTH = 0.68  # for the classes. The bars have the rest


def neurons_chart(neurons: Neurons, depth: int, shown: np.ndarray, chosen: int) -> Chart:
    """A row for each neuron that is `shown`. A click gives the neuron's place in `shown` first."""
    layer, classes = neurons.layers[depth], list(neurons.sample)
    firing, names = layer.firing[shown], [str(neuron + 1) for neuron in shown]
    # Training gives each neuron a scale of its own, so each row is shaded by its own highest value.
    shades = firing / firing.max(axis=1, keepdims=True).clip(min=np.finfo(np.float32).tiny)
    texts = [[f"mean output {value:.3g}" for value in row] for row in firing.tolist()]
    title = (
        f"Layer {depth + 1}: how strongly each neuron fires for each class, and how many of {neurons.records:,} "
        f"verdicts change without it{'' if layer.is_exact else ' (estimated)'}"
    )
    chart = heat_map(
        "neurons", title, firing, ("neuron", names), ("class", classes), texts, shades, value="mean output"
    )
    chart = with_small_counts(chart, "xaxis", list(neurons.sample.values()))
    changed = layer.changed[shown].sum(axis=1).tolist()
    bars = {
        "type": "bar",
        "orientation": "h",
        "xaxis": "x2",
        "x": changed,
        "y": list(range(len(shown))),
        "text": [f"{count:,}" for count in changed],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": colour(3)},
        "hovertext": [f"{Rate(count, neurons.records).count} verdicts change" for count in changed],
        "hoverinfo": "text",
        "showlegend": False,
    }
    # The same scale on every page, and one on which a single verdict never looks large.
    longest = max(neurons.records / 10, int(layer.changed.sum(axis=1).max()))
    row = shown.tolist().index(chosen)
    outline = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": row - 0.5, "y1": row + 0.5}
    layout = chart.layout | {
        "xaxis": chart.layout["xaxis"] | {"domain": [0, _SHARE_OF_WIDTH], "title": {"text": ""}},
        "xaxis2": {
            "domain": [_SHARE_OF_WIDTH + 0.03, 1],
            "range": [0, 1.6 * longest],
            "tickvals": [0.8 * longest],
            "ticktext": ["verdicts<br>changed"],
            "showgrid": False,
            "fixedrange": True,
        },
        "shapes": [outline | {"line": {"color": "ink", "width": 2}}],
    }
    table = {
        **chart.table,
        "verdicts changed without it": layer.changed[shown].ravel().tolist(),
        "records": list(neurons.sample.values()) * len(shown),
    }
    traces = [chart.traces[0] | {"texttemplate": ""}, bars]
    height = rows_height(len(shown), each=24, least=320)
    return replace(chart, traces=traces, layout=layout, table=table, height=height, clickable=True)


def response_chart(grid: FeatureGrid, outputs: np.ndarray, depth: int, neuron: int, height: int) -> Chart:
    """`outputs` follow `grid.frame`."""
    title = f"Where neuron {neuron + 1} of layer {depth + 1} fires, if only these features of the real record change"
    scale = {"colorscale": "sequential", "zmin": 0, "zmax": float(outputs.max()) or 1}
    bar = {"title": {"text": "output", "side": "right"}, "thickness": 10, "outlinewidth": 0}
    response = cells(grid, outputs, [f"output {value:.3g}" for value in outputs.tolist()]) | scale | {"colorbar": bar}
    table = grid_table(grid, {"output": outputs.tolist()})
    return Chart("neuron-response", title, [response, record_mark(grid)], table, grid_layout(grid), height)
