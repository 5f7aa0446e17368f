from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windowseat.language.periods import period_in

TODAY = date(2025, 6, 12)  # a Thursday

# A period, and the questions that name it.
QUESTIONS = {
    "2025-06-12": """What did I say today? | what did i eat this morning | 오늘은 뭐 했지? | 今朝何を食べた？
        | 今天我说了什么 | que dije esta manana | Qu'ai-je fait aujourd’hui ? | Was war heute?
        | cosa ho detto stamattina | o que eu fiz hoje | что я ел сегодня
        | bugun ne yaptim | apa yang saya makan tadi pagi""",
    "2025-06-11": """What did I say yesterday about next week? | 어제는 뭐 먹었지 | 어제뭐했지 | 昨日何をした？
        | 我昨天说了什么 | ¿Qué dije ayer? | qu'est-ce que j'ai dit hier | Was habe ich gestern gesagt? | e ieri?
        | o que eu disse ontem | Что было вчера? | DÜN ne dedim | dünkü toplantı | kemarin saya bilang apa""",
    "2025-06-11 2025-06-12": "what did I watch last night | 어젯밤에 뭐 봤지 | qué vi anoche | 昨晚我吃了什么",
    "2025-06-10": """the day before yesterday | two days ago | 그저께 뭐 했지 | 이틀 전에 | 一昨日の話 | 前天呢
        | anteayer | avant-hier | vorgestern | l'altro ieri | позавчера | kemarin lusa""",
    "2025-06-09": """3 days ago | What did I do on Monday? | this monday | 사흘 전에 | 3일전 | 월요일에 뭐 했지 | ３日前
        | 三天前 | hace tres dias | il y a trois jours | vor drei Tagen | tre giorni fa | ha 3 dias | три дня назад
        | üç gün önce | tiga hari yang lalu | o que fiz na segunda? | pazartesi ne yaptim | hari senin kemarin""",
    "2025-06-09 2025-06-10": "a couple of days ago | hace un par de días | пару дней назад",
    "2025-06-06 2025-06-10": "a few days ago | 며칠 전에 | 数日前 | vor ein paar Tagen | birkaç gün önce",
    "2025-05-22": "twenty-one days ago | 二十一天前",
    "2025-06-02 2025-06-08": "a week ago | 일주일 전에 | неделю назад | seminggu yang lalu",
    "2025-05-26 2025-06-01": "two weeks ago | a fortnight ago | 2주 전에 | 2週間前 | 两个星期前 | vor zwei Wochen",
    "2025-03-29 2025-04-28": "2 months ago | 두 달 전에 | 2ヶ月前 | 两个月前 | il y a deux mois | due mesi fa",
    "2025-06-09 2025-06-12": "this week | since Monday | 이번 주에 | 今週 | 这周 | cette semaine | minggu ini",
    "2025-06-02 2025-06-12": """What did we discuss last week? | 지난주에 뭐 했지? | 저번 주엔 | 先週の話 | 上周呢
        | la semana pasada | la semaine derniere | letzte Woche | la settimana scorsa | na semana passada
        | на прошлой неделе | gecen hafta | geçen haftaki toplantı | minggu lalu""",
    "2025-06-07 2025-06-08": """last weekend | what did I do over the weekend | 지난 주말에 | 先週末 | 上周末
        | el fin de semana pasado | le week-end dernier | am Wochenende | на выходных | geçen hafta sonu""",
    "2025-06-01 2025-06-12": "this month | in June | 이번 달에 | 今月 | 这个月 | ce mois-ci | bu ay",
    "2025-05-01 2025-05-31": """last month | what did i plan in may | 지난달에 | 先月 | 上个月 | el mes pasado | en mai
        | im Mai | в мае | bulan lalu""",
    "2025-01-01 2025-06-12": "this year | 올해 | 今年 | quest'anno | в этом году",
    "2024-01-01 2024-12-31": "last year | in 2024 | 작년에 | 去年 | l'année dernière | el ano pasado | geçen sene",
    "2025-06-02 2025-06-12 ": """the past 10 days | in the last ten days | 지난 열흘 동안 | 過去10日間 | 最近十天
        | los últimos diez días | ces dix derniers jours | in den letzten zehn Tagen | за последние 10 дней
        | son on günde | 10 hari terakhir""",
    "2025-05-13 2025-06-12": "in the last month | over the past month | 최근 한 달간",
    "2025-06-06": """last Friday | 지난 금요일에 | el viernes pasado | vendredi dernier | letzten Freitag
        | venerdi scorso | na sexta-feira passada | в прошлую пятницу | geçen cuma""",
    "2025-06-05": "last Thursday",
    "2025-06-03": "on Tuesday last week | 지난주 화요일에 | 先週の火曜日 | 上周二 | el martes de la semana pasada",
    "2025-03-01 2025-03-31": """Where was I in March? | 3월에 뭐 했지 | 3月に | 三月我去了哪里 | en marzo | en mars
        | im marz | a marzo | em março | в марте | Mart'ta | mart ayında | bulan maret""",
    "2024-11-01 2024-11-30": "in November | last november",
    "2024-03-01 2024-03-31": "in March 2024 | in March last year | 작년 3월에 | 2024年3月 | marzo del año pasado",
    "2025-03-01 2025-06-12": "since March | seit März",
    "2025-03-05": """on March 5th | the 5th of March | mar 5 | 2025-03-05 | what was on 3/5/2025 | am 5.3.2025
        | que hice el 5/3/2025 | 3월 5일에 | 3月5日 | 三月五号 | el 5 de marzo | am 5. März | 5 марта""",
    "2023-05-08": "on 8 May, 2023 | May 8, 2023 | 2023년 5월 8일에 | 2023-05-08에",
    "": """What is my name? | May I ask something? | this may help | Which 2 may I take? | What did April say?
        | How far is Mars? | the last day of school | my last name | a week has seven days | tomorrow | in 3 days
        | next week | next Monday | Monday next week | this Friday | this weekend | every Monday | next March
        | What will I do on Friday? | 2031-01-01 | in March 2031 | February 30 | version 1.2.2024.5 | 다음 주 월요일에
        | 내일 뭐 하지 | 지난 주제가 뭐였지 | 이번 주문 | 来週の金曜日 | 下周五 | 目前天气怎么样 | la semana que viene
        | lundi prochain | Was ist hier los? | non ci sono mai stato | quem é o Marco | minggu depan
        | music from the 2010s | a room for a weekend | What is set 5?""",
}


@pytest.mark.parametrize(
    ("question", "days"),
    [(question.strip(), days.split()) for days, questions in QUESTIONS.items() for question in questions.split("|")],
)
def test_a_question_names_its_period(question, days):
    expected = (date.fromisoformat(days[0]), date.fromisoformat(days[-1])) if days else None
    assert period_in(question, TODAY) == expected


@pytest.mark.parametrize(
    ("question", "today", "first", "last"),
    [
        ("this weekend", "2025-06-14", "2025-06-14", "2025-06-14"),
        ("this weekend", "2025-06-16", "2025-06-14", "2025-06-15"),
        ("last weekend", "2025-06-15", "2025-06-07", "2025-06-08"),
        ("last month", "2025-01-31", "2024-12-01", "2024-12-31"),
        ("in February", "2025-01-10", "2024-02-01", "2024-02-29"),
        ("last June", "2025-06-12", "2024-06-01", "2024-06-30"),
    ],
)
def test_the_period_depends_on_the_day(question, today, first, last):
    assert period_in(question, date.fromisoformat(today)) == (date.fromisoformat(first), date.fromisoformat(last))


PIECES = sorted({piece for questions in QUESTIONS.values() for piece in questions.split()})


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map(" ".join), st.dates(min_value=date(1970, 1, 1)))
def test_a_period_is_in_order_and_never_ahead(text, today):
    if period := period_in(text, today):
        assert period[0] <= period[1] <= today
