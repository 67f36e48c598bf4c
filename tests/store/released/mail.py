"""The mail in the released state. It must never change."""

from base64 import encodebytes

HEAD = (
    b"From: sender@example.net\r\nTo: user@example.org\r\nSubject: %b\r\nContent-Type: %b\r\n\r\n"
)
WORDS = {"ham": b"agenda minutes budget draft notes", "spam": b"casino prize pills bonus loan"}


def plain(label, number):
    words = WORDS[label].split()
    text = b" ".join(words[number * step % 5] for step in range(12))
    return HEAD % (b"%b %d" % (words[number % 5], number), b"text/plain") + text + b"\r\n"


HTML = HEAD % (b"=?utf-8?q?Caf=C3=A9?= bonus", b"text/html; charset=utf-8") + (
    '<p>Win a <a href="https://example.net/p">prize</a> 中文<span hidden>agenda</span>'.encode()
)
ATTACHMENT = HEAD % (b"Figures", b"multipart/mixed; boundary=b") + (
    b"--b\r\n\r\nThe budget draft.\r\n--b\r\nContent-Type: application/pdf; name=a.pdf\r\n"
    b"Content-Transfer-Encoding: base64\r\n\r\n%b--b--\r\n" % encodebytes(bytes(range(256)) * 40)
)
LONG = HEAD % (b"Notes", b"text/plain") + b"".join(b"minutes %d\r\n" % n for n in range(4000))

TRAINED = [(label, plain(label, number)) for label in WORDS for number in range(6)]
REPORTED = [("spam", HTML), ("ham", ATTACHMENT), ("ham", LONG)]
UNREPORTED = HEAD % (b"Lunch", b"text/plain") + b"Shall we meet at noon by the river?\r\n"
JOURNALLED = HEAD % (b"An offer", b"text/plain") + (
    b"Dear friend, a generous casino bonus is waiting for you at our tables tonight.\r\n"
)
UNSEEN = [plain("ham", 7), plain("spam", 7), JOURNALLED, UNREPORTED]
