"""The model of logs without proxies: values and forecasts on a predictive state."""
