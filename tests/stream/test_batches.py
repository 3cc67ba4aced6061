from random import Random

import pytest
from aiokafka import codec
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from fleetdx.stream.batches import KEPT_BYTES, Batches
from tests.stream.wire import CODECS, batch, framed


def unpacked(sent):
    batches, records = Batches(sent), []
    while batches.has_next():
        records += batches.next_batch()
    return records


@pytest.mark.parametrize("largest", [100, 200_000], ids=["small batch", "large batch"])
@pytest.mark.parametrize("compression", [0, *CODECS.values()])
def test_what_aiokafkas_producer_packs_comes_out_as_it_went_in(compression, largest):
    random = Random(compression)
    sent = [
        (at, 5_000 + random.randrange(-300, 300), random.choice([None, b"", b"key"]), value)
        for at, value in enumerate([None, b"", *(b"x" * random.randrange(largest) for _ in range(20))])
    ]
    builder = DefaultRecordBatchBuilder(2, compression, 0, -1, -1, -1, 2**30)
    for fields in sent:
        builder.append(*fields, [("header", b"value")] * random.randrange(3))
    whole = bytes(builder.build())
    records = unpacked(whole + whole[:-1])  # a broker cuts the last batch short
    assert [(record.offset, record.timestamp, record.key, record.value) for record in records] == sent


def test_snappy_in_one_block_is_read():
    records = batch([b"a", b"b"])[61:]
    sent = framed(bytes(codec.snappy_encode(records, xerial_compatible=False)), 2, CODECS["snappy"])
    assert [record.value for record in unpacked(sent)] == [b"a", b"b"]


@pytest.mark.parametrize("compression", CODECS)
def test_only_the_start_of_a_huge_message_is_kept_and_the_next_is_whole(compression):
    huge, small = unpacked(batch([b"x" * 3_000_000, b"small"], compression))
    assert (huge.value, huge.size) == (b"x" * KEPT_BYTES, 3_000_000)
    assert huge.refusal == "the message has 3,000,000 bytes; the limit is 524,288"
    assert (small.offset, small.value, small.refusal) == (1, b"small", None)


@pytest.mark.parametrize("compression", CODECS)
def test_a_damaged_batch_ends_in_a_refusal_at_its_last_offset_and_never_raises(compression):
    random, refused = Random(0), 0
    for size in [50] * 40 + [600_000] * 4:
        body = bytearray(batch([b"x" * size] * 3, compression)[61:])
        body[at := random.randrange(len(body))] ^= 1 + random.randrange(255)
        records = unpacked(framed(bytes(body[: random.choice([at, None])]), 3, CODECS[compression]))
        if getattr(records[-1], "refusal", None):
            assert records[-1].offset == 2
            refused += 1
        else:
            assert len(records) == 3
    assert refused > 20
