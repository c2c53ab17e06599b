"""What a heading suggests about its column. The cells have to agree before it is believed."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

# Within a role, an earlier entry outranks a later one.
_WORDS = {
    "arm": [
        "arm variant variation treatment treated bucket lever "
        "アーム バリアント バリエーション パターン 腕",
        "action group version condition option choice creative banner design layout recipe "
        "experience combination subjectline ab cell グループ 群 案 バナー クリエイティブ デザイン "
        "選択肢 選択 施策 条件 件名",
        "ad advert item product offer headline promotion 広告 商品 アイテム 見出し",
        "adset adgroup 広告セット 広告グループ",
        "campaign experiment キャンペーン",
    ],
    "reward": [
        "reward 報酬",
        "success win won pass passed click clicked conversion converted convert conv cv purchase "
        "purchased bought signup signedup order install open opened keyevent transaction lead "
        "outcome result response 成功 合格 勝ち 勝利 クリック コンバージョン 購入 成約 申込 "
        "申し込み 獲得 開封 注文 キーイベント 結果 成果 反応",
    ],
    "amount": [
        "revenue sales value amount profit payoff payout score rating arpu aov ltv "
        "売上 収益 金額 利益 得点 評価"
    ],
    "cost": [
        "cost spend spent price budget bid cpc cpm cpa roas latency duration ms seconds minutes "
        "費用 コスト 単価 価格 予算 消化金額 利用金額 時間 秒"
    ],
    "trials": [
        "trials pulls attempts n",
        "impression impr imp visitors views pageviews visits sessions users shown sent sends "
        "samples samplesize recipients delivered deliveries exposures participants customers "
        "表示 インプレッション 訪問 訪問者 閲覧 配信 送信 アクセス 対象者 母数 pv uu",
        "reach リーチ",
    ],
    "count": ["count freq frequency 件数 人数 度数 頻度 回数"],
    "failures": ["failure failed fail loss lose lost miss 失敗 不合格 負け 敗北"],
    "rate": ["rate ratio ctr cvr 率 割合"],
    "propensity": ["propensity propensityscore pscore 傾向スコア", "prob probability 確率"],
    "time": [
        "timestamp datetime time ts 日時 時刻 タイムスタンプ",
        "date day dt 日付 年月日 日 日目",
        "step round trial t period phase wave batch 試行 回 回目 ステップ 期間 フェーズ",
        "week 週",
        "month quarter 月 年月",
        "year 年 年度",
    ],
    "cyclic": ["hour weekday dow dayofweek hourofday timeofday 曜日 時間帯 時"],
    "unit": [
        "user uid visitor customer client subject subj participant member account player person "
        "patient cookie ユーザー ユーザ 顧客 会員 被験者 参加者",
        "session セッション",
    ],
    "identifier": ["index id no row ticket uuid zip zipcode 番号"],
    "covariate": [
        "age gender sex device browser os platform country region city state language channel "
        "source medium segment position rank slot feature type category status currency tenure "
        "income mobile network placement indicator 年齢 年代 性別 デバイス 端末 地域 都道府県 国 "
        "順位 種別 タイプ ステータス 状況 通貨 設定"
    ],
    "note": [
        "note comment memo remark std sd stdev stddev stderr variance 備考 メモ 標準偏差 分散"
    ],
}
_ROLES = {
    word: (role, rank)
    for role, entries in _WORDS.items()
    for rank, entry in enumerate(entries)
    for word in entry.split()
}
_CUMULATIVE = re.compile(r"\b(cum(ul(ative|ated)?|sum)?|running|to date|so far|[ym]td)\b|累計|累積")
_QUALIFIER = re.compile(
    r"^((total|unique|num|number|n|no of|sum|count|of|is|has|did(?! not)|test|ab|exp|assigned) )+"
    r"|^(合計|総|テスト|chosen) ?| total$|あり$"
)
_NEGATION = re.compile(r"(not|non|no|didn'?t) |[未非不]|.+(なし|せず)$")
_HISTORY = re.compile(
    r"(prev|previous|past|pre|prior|predicted|expected|days since) |過去|前回|予測"
)
_IDENTIFIER_SUFFIX = re.compile(r"( (no|number|num|code|key|index)| ?(id|番号|コード))$")
_LABEL_SUFFIX = re.compile(r" (name|label|flag)$| ?(名|有無|フラグ)$")
_COUNT_SUFFIX = re.compile(r" count$| ?(回数|件数|人数|者数|数)$")
_CONTROL = re.compile(
    r"\b(control|ctrl|baseline|original|current|existing|old|default|placebo|holdout)\b"
    r"|対照|現行|既存|従来|旧|オリジナル|コントロール"
)
_LETTERED = re.compile(
    r"((variant|variation|arm|group|version|パターン|案) ?)?[a-e] ?(案|群|パターン)?"
)
_AD_HEADING = re.compile(
    r"\b(impr?|imps|impressions?|ads?|advert|creative|banner|item|product|action|choice)\b"
    r"|広告|表示|インプレッション|クリエイティブ|バナー|商品|アイテム|選択"
)
_EXPERIMENT_HEADING = re.compile(
    r"varia(nt|tion)|treatment|bucket|バリ(アント|エーション)|パターン"
)

_TRUE = "true yes y t wahr vrai success pass win converted clicked はい あり 有 ○ ◯ 〇 成功 合格"
_FALSE = "false no n f falsch faux failure fail lose loss いいえ なし 無 × ✕ 失敗 不合格"
BOOLEANS = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(
    [*_FALSE.split(), "not converted", "not clicked"], 0.0
)
MISSING = ("", "-", "--", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "(not set)")


class Heading(NamedTuple):
    role: str
    rank: int = 0
    is_exact: bool = True
    """False if only one of its words has the role, as in "New design"."""


def normalize_text(text: str) -> str:
    """Remove differences of case, character width and surrounding space."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def normalize_words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200])
    return " ".join(re.sub(r"[_.#%:*?/()\[\]-]", " ", normalize_text(spaced)).split())


def is_cumulative_heading(heading: str) -> bool:
    return bool(_CUMULATIVE.search(normalize_words(heading)))


@lru_cache(maxsize=4096)
def classify_heading(heading: str) -> Heading:
    """The role is empty for an unknown heading.

    >>> [classify_heading(each).role for each in ("Item ID", "クリック数", "imp_id", "CTR (%)")]
    ['arm', 'reward', 'identifier', 'rate']
    """
    text = re.sub(r"[(\[（].*?[)\]）]", "", heading[:200])
    name = _CUMULATIVE.sub("", normalize_words(text)).strip()
    if not name or name.startswith("unnamed"):
        return Heading("trials" if is_cumulative_heading(heading) else "identifier")
    stem = _QUALIFIER.sub("", name)
    if found := _look_up(name) or _look_up(stem):
        return found
    if re.search(
        r"^(?!合計).*/| per |^(avg|average|mean) |平均|あたり", text.lower().replace("_", " ")
    ):
        return Heading("rate" if re.search("rate|率", name) else "cost", is_exact=False)
    if _HISTORY.match(stem):
        return Heading("covariate")
    if _NEGATION.match(stem):
        return Heading("failures", is_exact=False)
    return _classify_by_suffix(stem) or _classify_by_word(stem)


def _look_up(name: str) -> Heading | None:
    word = name.replace(" ", "")
    forms = (word, word.removesuffix("s"), word.removesuffix("es"))
    found = next((_ROLES[form] for form in forms if form in _ROLES), None)
    if found and found[0] in ("time", "cyclic") and word not in _ROLES:  # "days" is a duration
        return Heading("cost", is_exact=False)
    return found and Heading(*found)


def _classify_by_suffix(name: str) -> Heading | None:
    for suffix in (_IDENTIFIER_SUFFIX, _LABEL_SUFFIX, _COUNT_SUFFIX):
        if (stem := suffix.sub("", name)) in (name, ""):
            continue
        found = _look_up(stem) or _classify_by_word(stem)
        if suffix is _IDENTIFIER_SUFFIX and found.role not in ("arm", "unit", "time", "covariate"):
            is_word = re.search(r"(pa|val|v|r|l|qu)id$", name)  # paid, valid, grid
            return None if is_word else Heading("identifier", is_exact=False)
        if suffix is _COUNT_SUFFIX and found.role in ("unit", "time", "arm"):
            return (
                Heading("trials", 1)
                if found.role == "unit" or stem in ("trial", "試行")
                else Heading("")
            )
        return found
    return None


def _classify_by_word(name: str) -> Heading:
    words = name.split() or [""]
    japanese_suffixes = [name[start:] for start in range(len(name)) if not name[start].isascii()]
    last = next(filter(None, map(_look_up, [*japanese_suffixes, words[-1]])), None)
    if len(words[-1]) == 1 and words[-1].isascii():
        last = None
    others = [found for word in words[:-1] if len(word) > 1 and (found := _look_up(word))]
    roles = {found.role for found in others}
    if "reward" in roles and words[0].endswith("ed") and not (last and last.role == "rate"):
        return Heading("reward", 1, is_exact=False)  # clicked_ad
    if "covariate" in roles and (not last or last.role == "arm"):
        return Heading("covariate")  # age_group
    if words[-1] == "at":
        return Heading("time", is_exact=False)
    found = last or next((each for each in others if each.role in ("cost", "amount")), None)
    return found._replace(is_exact=False) if found else Heading("")


def is_negation(heading: str, other: str) -> bool:
    """Whether a heading negates another, as "not renewed" does "renewed"."""
    name, stem = normalize_words(heading), normalize_words(other).removesuffix("あり")
    return name == f"un{stem}" or (bool(_NEGATION.match(name)) and stem in name)


def find_metric_stem(headings: list[str]) -> str:
    """The name of a quantity that all the headings share, or the empty string.

    >>> find_metric_stem(["latency_A", "latency_B"]), find_metric_stem(["Red ad", "Blue ad"])
    ('latency', '')
    """
    words = [re.findall(r"[!-~]+|[^ -~]+", normalize_words(heading)) for heading in headings]
    stem = " ".join(word for word in words[0] if all(word in each for each in words))
    return stem if classify_heading(stem).role in ("reward", "amount", "cost", "time") else ""


def is_control_name(name: str) -> bool:
    return bool(_CONTROL.search(normalize_words(name)))


def are_arm_names(names: list[str]) -> bool:
    """Whether these are conventional names of arms, such as A and B, or control and another."""
    words = {normalize_words(name) for name in names}
    if not 1 < len(words) <= 12:
        return False
    has_control = any(re.search(r"\b(control|ctrl|baseline)\b|対照|コントロール", w) for w in words)
    return has_control or all(map(_LETTERED.fullmatch, words))


def is_ad_log(reading: Mapping[str, Any]) -> bool:
    """Whether the headings are those of an ad, recommendation or bandit log, not an experiment."""
    arm, trials = (normalize_words(reading["columns"].get(role, "")) for role in ("arm", "trials"))
    if _EXPERIMENT_HEADING.search(arm):
        return False
    is_campaign = re.search("campaign|キャンペーン", arm) and re.search("click|クリック", trials)
    return bool(_AD_HEADING.search(f"{arm} {trials}") or is_campaign)
