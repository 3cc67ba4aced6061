"""The kinds of panel that the dashboards use, on Grafana's foundation SDK."""

from itertools import count

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
MONEY = "short"  # the currency is the user's own; the Prices panel names it
SHARE = "percentunit"
WIDTH = 24


def rate(counter, by=""):
    """A counter's rate, summed over processes."""
    return f"sum{by and f' by ({by}) '}(rate({counter}[$__rate_interval]))"


def figure(title, about, unit, queries, *, good_below=None, bad_below=None, absent="-"):
    """Big numbers, as they stand now. With a threshold they are green or red."""
    steps = [model.Threshold(None, "text")]
    if good_below is not None:
        steps = [model.Threshold(None, "green"), model.Threshold(good_below, "red")]
    if bad_below is not None:
        steps = [model.Threshold(None, "red"), model.Threshold(bad_below, "green")]
    return (
        _panel(stat.Panel(), title, about, unit, [query.instant() for query in _queries(queries)])
        .height(5)
        .no_value(absent)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def name(title, about, queries):
    """A label's value, in words."""
    return figure(title, about, "none", queries).text_mode(style.BigValueTextMode.NAME)


def lines(title, about, unit, queries):
    """Values over time."""
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    return (
        _panel(timeseries.Panel(), title, about, unit, [query.range() for query in _queries(queries)])
        .legend(legend.display_mode(style.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
    )


def bars(title, about, unit, queries):
    """Values side by side, as they stand now."""
    return (
        _panel(bargauge.Panel(), title, about, unit, [query.instant() for query in _queries(queries)])
        .min(0)
        .orientation(style.VizOrientation.HORIZONTAL)
        .display_mode(style.BarGaugeDisplayMode.BASIC)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color("blue"))
    )


def board(uid, title, since, rows):
    """`rows` gives each row's question and its panels, which share its width."""
    others = dashboard.DashboardLink("fleetdx").type(model.DashboardLinkType.DASHBOARDS).tags(["fleetdx"])
    built = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["fleetdx"])
        .time(f"now-{since}", "now")
        .refresh("30s")
        .link(others.include_vars(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    ids = count(1)
    for question, panels in rows.items():
        built.with_row(dashboard.Row(question).id(next(ids)))
        for panel in panels:
            built.with_panel(panel.id(next(ids)).span(WIDTH // len(panels)))
    return built.build()


def _panel(panel, title, about, unit, targets):
    return panel.title(title).description(about).unit(unit).datasource(SOURCE).targets(targets)


def _queries(by_legend):
    return [
        prometheus.Dataquery().ref_id(chr(ord("A") + at)).expr(query).legend_format(legend)
        for at, (legend, query) in enumerate(by_legend.items())
    ]
