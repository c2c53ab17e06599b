"""Decide from a metric's name whether lower is better, so that a cost is never maximised."""

import re
import unicodedata
from difflib import SequenceMatcher

from tameshi.core.errors import InputError

# English stems match at the start of a word, and Japanese ones anywhere.
_LOWER = (
    "costs?$|expense|cpa|cpc|cpm|cpi$|latenc|delays?$|lag$|ttfb|lcp$|fcp$|inp$|cls$|rtt$|error|err$|fail|"
    "crash|defect|fault|timeout|downtime|bounce|churn|attrition|cancel|refund|chargeback|"
    "complain|unsub|uninstall|optout|abandon|dropout|dropoff|fraud|spam|death|died|mortality|"
    "adverse|relapse|regret|penalt|los[st]$|outage|ttft|wait(s|ing|ed)?$|reject|declin|blocked|bugs?$|rage$|rmse|mse$|mae$"
)
_LOWER_JA = (
    "コスト|費用|経費|獲得単価|クリック単価|遅延|レイテンシ|エラー|失敗|障害|不良|直帰|離脱|解約|退会|"
    "キャンセル|返金|返品|苦情|クレーム|配信停止|損失|死亡|待ち|応答時間|処理時間|読み込み|読込|"
    "カゴ落ち|かご落ち|ブロック|拒否"
)
_EITHER = (
    "time$|duration|elapsed|second|secs?$|ms$|millis|minute|hours$|price|spend|spent|rank|"
    "position|return(s|ed)$|default|exit|risk|load$|weight$|memory|not$|didn"
)
_EITHER_JA = "時間|秒|価格|単価|順位|支出|消化|金額消費|日数"
_NEGATIONS = "no$|non|not$|without|free$|sav(e|ing)|avoid|reduc|prevent|recover|to$|until"
_HIGHER = "sign$|signup|fix|resolv|winback|convers|purchas|retain|retention"
_HIGHER_JA = "なし|削減|回避|まで|防止|解消|復帰"


def check_failures_name(name: str) -> None:
    """Failures named "not churned" would make churn the reward, so raise and ask."""
    stem = re.sub(r"(?i)^(did[\W_]*)?(not|non|no)[\W_]+|^[未非不]|なし$", "", name)
    if stem != name and should_minimize(stem, None):
        raise InputError(
            f"{name!r} was taken as the failures; if it is the goal, name it", "reward"
        )


def find_common_text(headings: list[str]) -> str:
    """What the headings of a column for each arm share, which names their metric.

    >>> find_common_text(["旧コスト", "新コスト"])
    'コスト'
    """
    common = headings[0]
    for heading in headings[1:]:
        start, _, size = SequenceMatcher(None, common, heading).find_longest_match()
        common = common[start : start + size]
    return common


def should_minimize(metric: str, minimize: bool | None) -> bool:
    """Return `minimize` if it is given. Raises an `InputError` if the name could mean either."""
    if minimize is not None:
        return minimize
    name = unicodedata.normalize("NFKC", metric)
    words = re.findall(r"[a-z]+|[^\x00-\x7f]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())

    def mentions(stems: str, japanese: str) -> bool:
        return any(re.match(stems, word) or re.search(japanese, word) for word in words)

    is_lower = mentions(_LOWER, _LOWER_JA) or bool(
        re.search(r"(load|response|render|processing|resolution)\W?_?time|opt\W?_?out", name, re.I)
    )
    is_lower |= bool(re.search(r"\b[45]xx", name, re.I))
    if mentions("pass$|success|win$", "成功|合格|勝") and mentions(
        "fail|los[est]", "失敗|不合格|敗|負"
    ):
        return False  # such as "Pass/Fail", whose cells are read with a pass as 1
    is_qualified = mentions(_NEGATIONS, _HIGHER_JA) or (
        mentions(_HIGHER, _HIGHER_JA) and not re.search(r"per\b|/", name.replace("_", " "))
    )
    if is_lower and not is_qualified:
        return True
    is_coded = re.search(r"2 ?=", name)  # such as "bought (1=yes, 2=no)"
    if is_lower or is_coded or mentions(_EITHER, _EITHER_JA):
        raise InputError(
            f"is a lower {metric!r} better? Add --minimize if so, or --maximize if not "
            "(minimize=True or False in Python)",
            "minimize",
        )
    return False
