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


_NUMBER = "id|identifier|no|nr|num|number|key|ref|reference"
_PERSON = "customer|cust|client|member|borrower|person|user"
# Of what came before the application, so neither its outcome nor its servicing.
EARLIER = r".*(prior|prev|hist|on file|bureau|before).*"
# By role, the likeliest first.
NAMES = {
    "id": [
        rf"(loan )?(app|appl|application|apply) ?({_NUMBER})|申请编号",
        rf"(loan|account|acct|contract|order|case) ?(seq\w* )?({_NUMBER})"
        r"|id (loan|account|contract)|(借据|订单|合同)编?号",
        rf"id|(?!.*(cust|client|member|prev|parent)).*(loan|app|application|contract) ?({_NUMBER})",
        r"(sk |unique ?|row ?|record ?)id( curr)?",
    ],
    "customer": [rf"(id )?({_PERSON})( ?({_NUMBER}))?|客户编?号"],
    "date": [
        r".*(\bapp\b|appl|request|submit|申请).*",
        r"date|vintage|month|日期|.*(decision|creat).*",
        r".*approv.*",
        r".*(issue|open|origin|book|fund|disburs|start|放款).*",
        r"(?!.*(birth|dob|earliest|last|next|matur|clos|default|pymnt|payment"
        r"|ch\w*g\w* ?off|end)).*",
    ],
    "booked": [r".*(book|fund|disburs|issue|origin|放款).*"],
    "amount": [
        r"((loan|requested|req|application|credit|funded) ?)?(amount|amt|amnt)( requested)?"
        r"|amt credit",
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
        r"((final|credit|loan) )?decision|action taken",
        r"((is|loan|app|application|final) )?(approv|accept|reject|declin)\w*( flag| ind| status)?",
        r"(?!.*(random|pre|policy|prior|reason)).*(decision|approv|accept|reject|declin|审批).*",
        r".*(status|result|outcome)",
    ],
    "outcome": [
        rf"(?!{EARLIER}|.*(past|\b(ever|num|count|cnt|within|last|tot|given|prob\w*)\b))"
        + _with_word(
            r"bad|default(ed|er)?|charged? ?off|good|gb|target|label|outcome|是否(逾期|违约)"
        )
        + r"|y|class|(loan|account|re)?( ?pay\w*)? ?(status|performance)",
        r".*(status|state|result|performance)",
    ],
    "closed": [r".*(clos|ended|terminat|settle).*"],  # an "end date" is often the one agreed
    "term": [r"(loan )?(term|tenor|tenure|duration)( (in )?(months|mths))?"],
    "rate": [r"(int|interest|loan) rate|rate|apr"],
    "loss": [r"(net |credit )?loss( amount)?|(write ?off|charge ?off) amount"],
    "balance": [r"((current|outstanding|principal|closing) )?(balance|bal)|outstanding"],
    "dpd": [
        r"dpd|days (past due|in arrears|overdue|late|delinquent)|overdue days|逾期天数",
        ".*(dpd|arrears|delinquency|bucket).*",
    ],
    "mob": [r"mob|months? on books?|loan age|账龄"],
    "snapshot": [r".*(snapshot|report|as ?of|period|observ|month ?end|statement).*", r"month|date"],
    "status": [r".*(status|state|状态)"],
}
NAMES["link"] = ["|".join(NAMES["id"])]  # any id of a loan, in files where it may repeat
DPD_COLUMN = r"(?:(?:max )?dpd )?mob ?(\d+)(?: dpd)?"

DECISIONS = {
    "other": r".*(withdr|cancel|expire|incomplete|pending|refer|ntu|not taken|lapse|撤|取消).*",
    "rejected": r".*(reject|declin|denied|deny|refus|not approved|unapproved|拒|不通过|未通过).*",
    "approved": r".*(approv|accept|funded|booked|granted|disbursed|通过|批准).*",
}
OUTCOMES = {
    "good": r"(.* )?(fully paid|paid off|paid in full|repaid)|paid|good|settled|completed|p ?i ?f"
    r"|(no|non|not) default\w*|结清|好",
    "bad": r"(.* )?(charged? ?off|chg ?off|writ\w* ?off|default(ed)?)|bad|loss|坏|违约|核销",
    "pending": r"current|open|active|issued|pending|indeterminate|in grace period|正常"
    r"|(late|past due).*|.* in progress",
}
ENDINGS = {
    "written_off": r".*(charged? ?off|writ\w* ?off|核销).*|wo|co",
    "sold": r"sold|transferred",
    "repaid": r"repaid|(fully |pre ?)paid|paid (off|in full)|结清",
}

UP_TO_DATE = r"current|up to date|none|no arrears|not (due|late|overdue)|performing|ok|c|正常"
NO_VALUE = r"|missing|unknown|none|nil|not (available|known|provided|given)|n ?a|n ?d|x+|xna|blank"

# A column of numbers is taken for dates only under such a name.
DATED = (
    r"(?!.*(income|pay|salary|amount|amt|days|months|since))"
    r".*(date|日期|\b(dt|d|at|on|month|period|vintage)\b).*|(\w+ )?payment date"
)
CALENDAR = (
    r"(?!.*(days|months|since)).*\bdate\b.*"
    r"|(loan )?((app|appl\w*|approval|activity|issue|orig\w*|disburs\w*) )?"
    r"(year|fy|month|quarter|vintage)"
)
IDENTIFIER = (
    rf"(.* )?(id|uuid|guid|ssn|iban|url|(first|last|full|sur|{_PERSON}|applicant) ?name)"
    r"|name|email|index|unnamed \d+|level 0|(row|serial|sr|s) ?(no|nr|num|number)"
)
# These are ids only where they have many values: `has_phone` and `num_loans` are features.
IDENTIFYING = r"(?!.*\b(days|months|amount|amt|balance|of)\b|num )" + _with_word(
    rf"(tele)?phone|mobile|cell|tel|fax|passport|(loan|acc|app|cust)\w*({_NUMBER})|{_NUMBER}|chk"
)
KEYED = r"id .*|.* key"  # likewise: `id_type` is a feature
CONTACT = (
    r"[^@\s]+@[^@\s]+\.\w+|\d{1,3}(\.\d{1,3}){3}|\+\d[\d ()-]{8,}"  # matches cells as they are
)
CODE = r".* (code|cd|type|flag|ind)|" + _with_word("category|purpose|naics|sic|mcc|msa")
_THINGS = (
    r"acc\w*|trade\w*|tr|line|credit|loan|oldest|newest|file|car|vehicle|home|property|business"
)
PROTECTED = (
    _with_word(
        r"sex[oe]?|gender|geschlecht|marital|marriage|married|(family|civil) status|estado civil"
        r"|familienstand|famges|race|ethnic\w*|religio\w*|na[tc]ional\w*|citizen\w*|foreign|disab\w*"
        r"|pregnan\w*|\w*birth\w*|born|[dy]ob|edad|idade|alter|salutation|maiden|(fe)?male|widow\w*"
        r"|divorced|spouse|mate|personal status|caste|tribe|veteran|language|minority|immigra\w*"
        rf"|sexual\w*|gastarb\w*|({_PERSON}|app|applicant)age"
        r"|.*(性别|婚姻|民族|年龄).*"
    )
    + rf"|(({_PERSON}|applicant|name) )?title|(?!(.* )?({_THINGS})( |$))"
    + _with_word(r"age(\d+|years|yrs|band|group)?")
)
# Two words that give a trait away, whatever their column is called.
PROTECTED_LEVELS = [{"male", "female"}, {"mr", "mrs"}, {"married", "single"}, {"black", "asian"}]
LOCALITY = _with_word(
    r"zip\d?|(zip|post|pin) ?code|postal|area code|census (tract|block)|borough|neighbou?rhood"
    r"|gps|latitude|longitude|lat|lon|lng"
)
AFTER_THE_DECISION = rf"(?!{EARLIER})" + _with_word(
    r"recover\w*|total (pymnt|rec)|(last|next) (pymnt|payment|fico)|out prncp|settlement|hardship"
    r"|(decline|denial|reject\w*|decision) (reason|code)|behaviou?r\w*|late (fees?|charges?)"
    r"|(current|remaining|outstanding) (loan )?(balance|principal)|(principal|interest) balance"
    r"|(principal|interest|amount|total|fees?|instal+ments?) (paid|repaid|received|collected)"
    r"|paid (principal|interest|total|to date)|payments? made|net loss|loss amount"
    r"|(writ\w* ?off|charged? ?off|chg ?off) (amount|amt|prin\w*|date)"
    r"|balance gross|(principal|interest|penalty) (write ?offs?|loss|overdue)|(till|to) date"
    r"|(collection|service|servicing) fees?|customer (principal )?payments|interest ?and fees"
    r"|(pymnt|payment) plan|current (actual upb|(debt )?days|dpd)|late category|active schedule"
    r"|mob|months? on books?|loan age|(days|months) since (orig|disburs|book|issu|fund)\w*"
    r"|remaining (months|term)|ever ?\d+|[fs]pd\d*|first (payment )?default\w*|ead\d?"
    r"|penalt\w*|re ?scheduled|restructur\w*|forbear\w*"
)
