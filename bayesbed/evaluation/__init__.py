"""Questions about a run or its data: backtest, diagnose, compare, describe."""
