# Writes the committed JSON of the dashboards from its TypeScript.
.PHONY: dashboards
dashboards:
	@scripts/dashboards build deploy/grafana/dashboards
