"""In these tables each secret stands between ⟦ and ⟧."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windowseat.language.secrets import MASK, masked, secrets_in

BODY = "q7Zt2LmX9vRb4KcW8nHy3PdF6sJa1UeG"  # joined to its prefix at run time, lest a scanner take this file for a leak
PEM = "PRIVATE KEY-----"
SEED = "ribbon salad goose marble oxygen tunnel velvet wagon cactus dolphin ember frost"

SECRETS = f"""
My wifi password is ⟦Hunter2xyzzy⟧.
my password is ⟦sunshine⟧
the password for the guest network is ⟦purple monkey dishwasher⟧, write it down
My passphrase is ⟦correct horse battery staple⟧.
password is ⟦capital B banana seven seven⟧
The password is "⟦i love my dog⟧".
The password I use for everything is ⟦Monkey123⟧
my password is ⟦h u n t e r 2⟧
My password is ⟦Pa$$(w0rd)⟧, ok
Мой пароль: ⟦солнышко⟧
pw: ⟦Tr0ub4dor&3⟧
wifi pw ⟦tiger2024!⟧
⟦Hunter2⟧ is my password
⟦marmalade⟧ is the wifi password.
Use ⟦k9!Lmn22⟧ as the password.
I changed my password to ⟦bluebird⟧.
I changed my password from ⟦oldPass1⟧ to ⟦newPass2⟧ yesterday.
My password was ⟦apple123⟧ but now it's ⟦pear456⟧.
I found my password. It's ⟦Zebra#991⟧
The password for user bob123 is ⟦s3cr3t!x⟧
username: alice99, password: ⟦W0nderland⟧
The master password of my password manager is ⟦Gr33n-tea⟧
**Password:** `⟦hunter22⟧`
reset my password, went with ⟦Tulip$88⟧
I had to make a new password. Picked ⟦Zebra#991⟧ this time.
login admin / ⟦Passw0rd!⟧
I use ⟦Kiwi2020!⟧ for my gmail password
my password is ⟦sunshine⟧ can you remember that
My password is ⟦mango77⟧. I typed it twice. Why does ⟦mango77⟧ fail?
My PIN is ⟦4821⟧.
my bank pin is ⟦four eight one one⟧
pin ⟦4 8 2 1⟧
I set my PIN to ⟦1984⟧
My card is ⟦4111 1111 1111 1111⟧, exp 12/27, CVV ⟦123⟧.
⟦378282246310005⟧ 04/29 ⟦8812⟧
My seed phrase is ⟦{SEED}⟧.
here: ⟦sk-proj-{BODY}⟧ and ⟦ghp_{BODY}⟧
My API key is ⟦{BODY}⟧
the api key is ⟦3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b⟧
curl -H "Authorization: Bearer ⟦{BODY}⟧" localhost
Authorization: Basic ⟦YWxpY2U6czNjcjN0IQ==⟧
postgres://app:⟦p@ssw0rd⟧@db.example.com/app
https://example.com/login?password=⟦abc123x⟧&next=home
DB_PASSWORD=⟦swordfish⟧
SMTP_PASS="⟦mail me maybe⟧"
⟦tangerine88⟧ - that's the password for the NAS
export STRIPE_KEY=⟦{BODY}⟧
{{"user": "bob", "password": "⟦letmein⟧", "accessToken": "⟦{BODY}⟧"}}
{{\\"password\\": \\"⟦letmein⟧\\"}}
와이파이 비번은 ⟦sunshine⟧이야
내 비밀번호는 ⟦tiger1234!⟧입니다.
비번을 ⟦abc1234⟧에서 ⟦xyz9876⟧으로 바꿨어
카드 비밀번호 ⟦4821⟧
비번은 ⟦공칠이삼⟧
⟦mango77⟧이 내 비번이야
パスワードは⟦sakura2024⟧です。
パスワードを⟦neko1234⟧に変更しました
暗証番号は⟦４８２１⟧です
我的密码是⟦woaini1314⟧，别忘了
密码改成⟦abc88888⟧了
Mi contraseña es ⟦mariposa⟧.
la clave del wifi es ⟦gato1234⟧
Cambié la contrasena a ⟦Luna2024⟧
Mon mot de passe est ⟦soleil⟧.
le mdp du wifi c'est ⟦Chat!2024⟧
Mein WLAN-Passwort lautet ⟦Sommer2024!⟧
Ich habe mein Passwort auf ⟦Winter99⟧ geändert.
La mia password è ⟦girasole⟧
Minha senha é ⟦flamengo81⟧
пароль от вайфая ⟦qwerty123⟧
Мой пин-код ⟦4821⟧
wifi şifrem ⟦kedi1234⟧
Şifremi ⟦Deniz34!⟧ olarak değiştirdim
password wifi saya ⟦kucing123⟧
Kata sandi saya adalah ⟦matahari⟧
""".strip().splitlines()
SECRETS += [
    f"-----BEGIN RSA {PEM}\n⟦{BODY}\n{BODY}\nAb==⟧\n-----END RSA {PEM}\nIs it valid?",
    f"-----BEGIN {PEM}\n⟦{BODY}⟧\nand the rest was cut off",
    "My password is:\n⟦Hunter2⟧",
    "db:\n  password: ⟦swordfish⟧\n  port: 5432",
]
NO_SECRETS = f"""
my password is too short
My password is wrong!
The password is stored in a vault.
The password is case-sensitive.
The password must be 12 characters long.
I need a password to login
I changed my password in 2023.
I forgot my PIN
I forgot my password for my iPhone13.
I forgot my password, my username is bob123
My password manager is Bitwarden.
Hash the password with SHA256.
the token limit is 4096
The secret is butter.
Connect the LED to pin 13.
The spin is 1200
The door code is 4821.
I forgot my password, the door code is 4821.
The PIN for the garage door is 4821.
My boarding pass is LH4821A.
My order number is 4111111111111111.
It is 4111 1111 1111 1112.
Call me on +44 20 7946 0958 about flight BA2490.
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
{{"key": "3f2b8c1e-5a4d-4e6f-9b7a-1c2d3e4f5a6b", "id": "call_{BODY}", "next_page_token": "{BODY}"}}
password = request.form["password"]
connect(user=user, password=value_in)
self.password = entered
`test_empty_password`: Checks the error.
def login(password: str) -> None:
password = input("Password: ")
OPENAI_API_KEY=your_api_key_here
DB_PASSWORD=${{DB_PASSWORD}}
Authorization: Bearer <token>
postgres://user:password@localhost/db
sk-xxxxxxxxxxxxxxxxxxxxxxxx
Never share your seed phrase with anyone because they can then take all the coins that you have.
현관 비밀번호는 4821이야
비밀번호를 잊어버렸어
パスワードを忘れました
门锁密码是482100
Mi contraseña es muy corta.
La clave es practicar.
Mon mot de passe est trop court.
Mein Passwort ist abgelaufen.
La password è sbagliata.
Minha senha é fraca.
Я забыл пароль
şifremi unuttum
Kata sandi saya terlalu pendek
""".strip().splitlines()
ANSWERS = [
    ("What's the wifi password?", "⟦sunshine⟧"),
    ("What's the wifi password?", "Sure, it's ⟦Hunter2⟧. Anything else?"),
    ("whats my password again", "⟦purple monkey dishwasher⟧"),
    ("Please enter your PIN.", "⟦4821⟧"),
    ("Do you remember my Steam password?", "Yes, you told me it was ⟦dragonfly42⟧."),
    ("Quel est ton mot de passe ?", "euh c'est ⟦Minou_2018⟧"),
    ("Password?", "⟦Hunter2⟧"),
    ("What is your recovery phrase?", f"⟦{SEED}⟧"),
    ("와이파이 비번 뭐야?", "⟦mango77⟧이야"),
    ("パスワードは何ですか？", "⟦sakura⟧です"),
    ("¿Cuál es la contraseña?", "Es ⟦mariposa⟧"),
    ("What's the wifi password?", "I don't know."),
    ("What's the wifi password?", "No idea, sorry"),
    ("What's the door PIN?", "4821"),
    ("How do I reset my password?", "Visit Settings."),
    ("What is a good password manager?", "Bitwarden"),
    ("What's your order number?", "AB12345"),
]


def unmarked(marked):
    return re.sub("[⟦⟧]", "", marked)


@pytest.mark.parametrize(("asked", "marked"), [("", marked) for marked in SECRETS + NO_SECRETS] + ANSWERS)
def test_just_the_secrets_are_masked(asked, marked):
    text = unmarked(marked)
    hidden = re.sub("⟦(.*?)⟧", lambda secret: MASK * len(secret[1]), marked, flags=re.DOTALL)
    assert [text[start:stop] for start, stop in secrets_in(text, asked)] == re.findall("⟦(.*?)⟧", marked, re.DOTALL)
    assert masked(text, asked) == hidden
    assert secrets_in(hidden, asked) == []


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("Got it: mango77.", "Got it: •••••••."),
        ("mango77이구나", "•••••••이구나"),
        ("mango778 and xmango77", "mango778 and xmango77"),
        ("4821 or 148210", "•••• or 148210"),
    ],
)
def test_repeats_of_known_secrets_are_masked_as_whole_tokens(text, hidden):
    assert masked(text, known=["mango77", "4821", "", MASK]) == hidden


PIECES = sorted({piece for marked in SECRETS for piece in re.findall(r"\w+|\W", unmarked(marked))})
texts = st.lists(st.sampled_from(PIECES) | st.sampled_from([" ", " is ", "password", MASK]) | st.text(max_size=2))


@given(texts.map("".join), st.sampled_from(["", "What's the password?"]))
def test_masking_keeps_the_length_and_is_done_in_one_go(text, asked):
    edges = [edge for span in secrets_in(text, asked) for edge in span]
    once = masked(text, asked, ["4821"])
    assert edges == sorted(edges)
    assert len(once) == len(text)
    assert masked(once, asked, ["4821"]) == once
