"""What lenders call things. Patterns match whole names or values, as `words` spells them."""

import re

from credit_assets.intake.values.text import level_key


def words(text: str) -> str:
    """
    >>> words("loanAmount (EUR)"), words("MOB12_dpd")
    ('loan amount eur', 'mob12 dpd')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return " ".join(re.findall(r"[^\W_]+", level_key(spaced)))


def says(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(pattern, words(text)))


def _with_word(pattern: str) -> str:
    return rf"(.* )?({pattern})( .*)?"


_NUMBER = "id|no|nr|num|number|key|ref|reference"
# By role, the likeliest first.
NAMES = {
    "id": [
        rf"(loan )?(app|appl|application|apply) ?({_NUMBER})|申请编号",
        rf"(loan|account|acct|contract|order|case) ?({_NUMBER})|(借据|订单|合同)编?号",
        "id",
    ],
    "customer": [rf"(customer|cust|client|member|borrower|person|user)( ?({_NUMBER}))?|客户编?号"],
    "date": [
        r".*(\bapp\b|appl|request|submit|申请).*",
        r"date|vintage|month|日期|.*(decision|creat).*",
        r".*(issue|open|origin|book|fund|disburs|start|放款).*",
        r"(?!.*(birth|dob|earliest|last|next|matur|clos|default|pymnt|payment)).*",
    ],
    "booked": [r".*(book|fund|disburs|issue|origin|放款).*"],
    "amount": [
        r"((loan|requested|req|application|credit) ?)?(amount|amt|amnt)( requested)?|amt credit",
        r"principal|loan|.*金额",
    ],
    "weight": [r"((sampl\w*|case|freq) )?(weight|wt|wgt)|权重"],
    "old_score": [
        r"(old|legacy|current|app|application) score|score",
        r"(bureau|credit|risk|fico) score|fico",
    ],
    "random_approval": [r"random\w* approv\w*( flag)?|test group"],
    "knock_out": [r"knock ?out( flag)?|policy (decline|reject)( flag)?|hard (decline|reject)"],
    "decision": [
        r"((final|credit|loan) )?decision",
        r"(?!.*(random|pre|policy|prior|reason)).*(decision|approv|accept|reject|declin|审批).*",
        r".*(status|result|outcome)",
    ],
    "outcome": [
        r"(is )?(bad|default|defaulted|charged? ?off|good)( (flag|ind|loan|bad))?|gb( flag)?",
        r"loan status|outcome|target|label|y|default payment.*|是否(逾期|违约)",
        r".*(status|outcome|performance)",
    ],
    "dpd": [
        r"dpd|days (past due|in arrears|overdue|late|delinquent)|overdue days|逾期天数",
        ".*dpd.*",
    ],
    "mob": [r"mob|months? on books?|loan age|账龄"],
    "snapshot": [r".*(snapshot|report|as ?of|period|observ|month ?end|statement).*", r"month|date"],
    "status": [r".*(status|state|状态)"],
}
DPD_COLUMN = r"(?:(?:max )?dpd )?mob ?(\d+)(?: dpd)?"

DECISIONS = {
    "other": r".*(withdr|cancel|expire|incomplete|pending|refer|ntu|not taken|lapse|撤|取消).*",
    "rejected": r".*(reject|declin|denied|deny|refus|not approved|unapproved|拒|不通过|未通过).*",
    "approved": r".*(approv|accept|funded|booked|granted|disbursed|通过|批准).*",
}
OUTCOMES = {
    "good": r"(.* )?(fully paid|paid off|paid in full|repaid)|paid|good|settled"
    r"|(no|non|not) default\w*|结清|好",
    "bad": r"(.* )?(charged? ?off|writ\w* ?off|default(ed)?)|bad|loss|坏|违约|核销",
    "pending": r"current|open|active|issued|pending|indeterminate|in grace period|late.*|正常",
}
WRITTEN_OFF = r".*(charged? ?off|writ\w* ?off|核销).*|wo|co"

IDENTIFIER = (
    r"(.* )?(id|uuid|guid|ssn|iban|url|(first|last|full) name)|name|email|index|unnamed \d+"
)
CODE = r".* (code|cd|type|flag|ind)"
PROTECTED = (
    _with_word(
        r"sex|gender|marital|marriage|married|(family|civil) status|race|ethnic\w*|religio\w*"
        r"|nationality|citizen\w*|foreign|disab\w*|pregnan\w*|birth\w*|dob"
        r"|(applicant|customer|borrower|person|client) age|.*(性别|婚姻|民族|年龄).*"
    )
    + r"|age( (years|yrs|band|group|at application|applicant|customer|borrower|policyholder))?"
)
LOCALITY = _with_word(r"zip|zipcode|postcode|postal|post code")
AFTER_THE_DECISION = _with_word(
    r"recover\w*|total (pymnt|rec)|(last|next) (pymnt|fico)|out prncp|settlement|hardship"
    r"|(decline|reject\w*|decision) (reason|code)"
)
