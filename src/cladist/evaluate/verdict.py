from cladist.evaluate.report import read_report as read_verdict  # noqa: F401
