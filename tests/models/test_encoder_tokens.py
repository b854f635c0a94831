"""Encoders' token ids, against the `tokenizers` library."""

import random
import unicodedata

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from llamarunner import ModelError, load
from tests.support.platforms import not_on_wine

UNCASED = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SENTENCES = [
    "물과 말은 다릅니다.",
    "मुझे हिंदी पढ़ना पसंद है।",
    "ฉันชอบกินข้าวผัด",
    "Tiếng Việt có nhiều dấu.",
    "İstanbul'da ÇAĞRI ΟΔΥΣΣΕΥΣ Straße ǅ ﬁn",
    "東京はがぎぐ晴れ、ｶﾞｷﾞ ＡＢＣ１２３。",
    "مَرْحَبًا بِالعَالَم שָׁלוֹם",
    "நான் தமிழ் பேசுவேன்; আমি বাংলা বলি",
    "e\u0301 \u200d\u00ad\ufeff 👩‍👩‍👧 a\u00a0b\u2028c\x00d\x7f\tf\r\n",
    "x" * 100 + " " + "y" * 101,
]
# Latin, accents, Greek to Arabic, India, Thai, Hangul, punctuation, kana, Han, forms, emoji.
SCRIPTS = [(0, 0x80), (0x80, 0x300), (0x300, 0x370), (0x370, 0x700), (0x900, 0xE00), (0xE00, 0xE80)]
SCRIPTS += [
    (0x1100, 0x1200),
    (0xAC00, 0xD7A4),
    (0x2000, 0x2C00),
    (0x3000, 0x3100),
    (0x4E00, 0xA000),
]
SCRIPTS += [(0xF900, 0x10000), (0x1F300, 0x1FB00), (0x100, 0xD800), (0x10000, 0x110000)]


def random_texts(count):
    chance = random.Random(0)

    def word():
        script = chance.choice(SCRIPTS)
        return "".join(chr(chance.randrange(*script)) for _ in range(chance.randint(1, 6)))

    return ["".join(word() + chance.choice(["", " "]) for _ in range(5)) for _ in range(count)]


def parts_from_sentencepiece(reference, text):
    """The library leaves some letters decomposed, drops some marks, and takes U+0085 as a space."""
    normalize = reference.normalizer.normalize_str
    normal = normalize(text)
    is_composed = len(unicodedata.normalize("NFC", normal)) >= len(normal)
    return "\x85" in text or not is_composed or normal != "".join(map(normalize, text))


@pytest.mark.parametrize(
    "name",
    [
        UNCASED,
        pytest.param(MULTILINGUAL, marks=pytest.mark.heavy),
    ],
)
async def test_ids_are_the_references_in_every_script(name):
    reference = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    reference.no_padding()
    reference.no_truncation()
    texts = SENTENCES + random_texts(2000)
    if name == MULTILINGUAL:
        texts = [text for text in texts if not parts_from_sentencepiece(reference, text)]
    assert len(texts) > 1900
    async with load(name) as runner:
        for text in texts:
            assert await runner.tokenize(text) == reference.encode(text).ids, ascii(text)


async def test_korean_words_stay_apart():
    async with load(UNCASED) as runner:
        assert await runner.tokenize("물") == [101, 1459, 30014, 30022, 102]
        water, horse = await runner.embed({"inputs": ["물", "말"]})
    assert water @ horse < 0.99


@pytest.mark.heavy
async def test_the_multilingual_encoder_matches_translations():
    english = ["The cat is sleeping.", "Prices rose sharply.", "It will rain tomorrow."]
    others = ["고양이가 자고 있다.", "कीमतें तेज़ी से बढ़ीं।", "Morgen wird es regnen."]
    async with load(MULTILINGUAL) as runner:
        vectors = await runner.embed({"inputs": english + others})
        for text, composed in (("ｶﾞ", "ガ"), ("\u1107\u1173", "브")):
            assert await runner.tokenize(text) == await runner.tokenize(composed)
    similarities = vectors[:3] @ vectors[3:].T
    assert np.array_equal(similarities > 0.8, np.eye(3))


@not_on_wine("has no network, and this asks the hub")
async def test_mpnet_is_refused_because_the_engine_lacks_it():
    with pytest.raises(ModelError, match=r"MPNet\w+ is not supported by llama\.cpp$"):
        await load("sentence-transformers/all-mpnet-base-v2")
