"""Text as people type it: slang, names, emoji, and several languages in one message."""

import random

OPENERS = ["Yo", "yo", "Hey", "Oi", "lol", "Hola", "Ciao", "Ey", "Dis", "Ach", "야", "Эй", "ok so", "bruh", "Ya"]
NAMES = ["Sam", "Ana", "De la Cruz", "O'Neil", "Van der Berg", "민수", "Zoë", "İpek", "Ivan", "Le", "@kai_99", "太郎"]
REMARKS = [
    *("Never do that", "don't ever call me that again", "Always use it", "gonna be late tmrw", "nah scrap that"),
    *("my sister's allergic to nuts fr", "I moved to São Paulo btw", "remind me 2 pay rent", "that slaps ngl"),
    *("Nunca hagas eso", "vivo en Málaga con mi perro", "Mach das nie wieder", "ich hab's echt satt, Digga"),
    *("Ne fais jamais ça", "j'suis trop crevé mdr", "não faz isso, cara", "Non farlo mai", "bunu asla yapma"),
    *("그거 절대 하지 마", "나 부산 살아 ㅋㅋㅋ", "내일 meeting 취소됐어", "никогда так не делай", "それはやめて"),
    *("别再这样了", "لا تفعل ذلك أبدا", "yaar ye mat karna", "ऐसा कभी मत करना", "we decided on el plan B"),
    *("Why", "Same", "Do it", "sooooo", "*sighs*", "Rules:\n- no die\n- la la land", "see example.com/a?b=1"),
]
ENDINGS = [".", ".", "!", "!", "?", "!!!", "...", "", ",", " 😂", " 👩‍👩‍👧", " 🇰🇷", " :)", "。", "\n"]


def chatter(seed, sentences):
    rng = random.Random(seed)

    def sentence():
        words = f"{rng.choice(OPENERS)} {rng.choice(NAMES)}" if rng.random() < 0.3 else rng.choice(REMARKS)
        return words + rng.choice(ENDINGS)

    return " ".join(sentence() for _ in range(sentences))
