"""Read an A/B-test or bandit log from a file or a DataFrame."""

from tameshi.logs.log import Log
from tameshi.logs.options import LogOptions
from tameshi.logs.reader import read_log
from tameshi.logs.vocabulary import is_ad_log

__all__ = ["Log", "LogOptions", "is_ad_log", "read_log"]
