# cython: wraparound=False, cdivision=True
"""Reads and writes many datagrams in one system call, on Linux: see recvmmsg(2) and sendmmsg(2).

Python has no binding for those, so they are called through ctypes, with their structures laid out
in a buffer. Linux can also say at what time each datagram arrived, and to which of the machine's
addresses it was sent: see SO_TIMESTAMP in socket(7), and IP_PKTINFO in ip(7).
"""

import ctypes
import functools
import math
import socket
import struct
import sys
from typing import Any

from tickwire.codec import intrinsics
from tickwire.codec.buffers import view_of
from tickwire.net.udp import MOST_BYTES, CallerAddress
from tickwire.transport.datagram_sockets import Datagrams

_IP_PKTINFO, _IPV6_RECVPKTINFO, _IPV6_PKTINFO, _SO_TIMESTAMP = 8, 49, 50, 29
"""These are Linux's numbers. Python has no names for some of them."""
_SOL_SOCKET = socket.SOL_SOCKET
_UNKNOWN = math.inf
_MESSAGES = 64
"""The most datagrams in one call."""
_MOST_ADDRESSES = 1 << 14
"""A cache of addresses is emptied at this size, since anyone can send from a new one."""

_WORD, _INT = ctypes.sizeof(ctypes.c_long), ctypes.sizeof(ctypes.c_int)
# Each member of a `struct mmsghdr` starts on a word, whether it is a pointer, a size or an int.
_NAME, _NAME_LENGTH, _IOV, _IOV_COUNT, _CONTROL, _CONTROL_LENGTH, _FLAGS, _LENGTH = range(8)
_HEADER = 8 * _WORD
# After the headers, each message has a slot: a `struct iovec`, the remote address, the local one,
# the control messages, and the datagram. These are offsets in bytes.
_REMOTE, _LOCAL, _CONTROLS, _DATA = 16, 48, 64, 144
_DATA_BYTES = MOST_BYTES
_SLOT = (_DATA + MOST_BYTES + 63) // 64 * 64
_CONTROL_HEADER = struct.calcsize("Lii")
"""The size of a `struct cmsghdr`: a length, a level and a type."""


@functools.cache
def _system_call(name: str) -> Any:
    return getattr(ctypes.CDLL(None), name)


class MessageArray:
    """An array of `struct mmsghdr`, with a slot of memory for each to point into."""

    def __init__(self) -> None:
        self.buffer = bytearray(_MESSAGES * (_HEADER + _SLOT))
        self.words: Any = view_of(self.buffer).cast("L")
        self.ints: Any = view_of(self.buffer).cast("i")
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self.buffer))
        self.pointers = [ctypes.c_void_p(self._address + at * _HEADER) for at in range(_MESSAGES)]
        for index in range(_MESSAGES):
            header, slot = index * _HEADER // _WORD, _slot_of(index)
            self.words[header + _NAME] = self._address + slot + _REMOTE
            self.words[header + _IOV], self.words[header + _IOV_COUNT] = self._address + slot, 1
            self.words[header + _CONTROL] = self._address + slot + _CONTROLS
            self.words[slot // _WORD] = self._address + slot + _DATA
            self.set_lengths(index, _LOCAL - _REMOTE, _DATA - _CONTROLS, _DATA_BYTES)

    def set_lengths(self, index: int, name: int, controls: int, data: int) -> int:
        header = index * _HEADER
        self.ints[(header + _NAME_LENGTH * _WORD) // _INT] = name
        self.words[header // _WORD + _CONTROL_LENGTH] = controls
        self.words[_slot_of(index) // _WORD + 1] = data
        return 0


def _slot_of(index: int) -> int:
    return _MESSAGES * _HEADER + index * _SLOT


class BatchReader:
    """Reads from one non-blocking socket. Only one thread may use it at a time."""

    def __init__(self, sock: socket.socket, wants_local: bool) -> None:
        """With `wants_local`, each address is a `CallerAddress`."""
        self._socket, self._is_ipv6 = sock, sock.family == socket.AF_INET6
        self._wants_local = wants_local
        self._messages, self._receive = MessageArray(), _system_call("recvmmsg")
        self._addresses: dict[bytes, Any] = {}
        """By a slot's two addresses as the system wrote them, the tuple that stands for those."""
        if wants_local and self._is_ipv6:
            sock.setsockopt(socket.IPPROTO_IPV6, _IPV6_RECVPKTINFO, 1)
        elif wants_local:
            sock.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)

    def time_arrivals(self) -> None:
        self._socket.setsockopt(_SOL_SOCKET, _SO_TIMESTAMP, 1)

    def read(self, most: int, spread: float) -> list[tuple[Datagrams, float]]:
        """Up to `most` datagrams, in batches that each arrived within `spread` seconds.

        With each batch is the `time.time()` at which its last came, or infinity if none is known.
        """
        batches: list[tuple[Datagrams, float]] = []
        batch: Datagrams = []
        messages, first_at, last_at = self._messages, 0.0, 0.0
        while most > 0:
            wanted = min(most, _MESSAGES)
            count = self._receive(self._socket.fileno(), messages.pointers[0], wanted, 0, None)
            for index in range(count):
                slot, at = _slot_of(index), self._read_controls(index)
                if batch and abs(at - first_at) > spread:
                    batches.append((batch, last_at))
                    batch = []
                first_at, last_at = first_at if batch else at, at
                length = messages.ints[(index * _HEADER + _LENGTH * _WORD) // _INT]
                datagram = intrinsics.bytes_at(messages.buffer, slot + _DATA, length)
                batch.append((datagram, self._address_in(slot)))
                messages.set_lengths(index, _LOCAL - _REMOTE, _DATA - _CONTROLS, _DATA_BYTES)
            most = most - count if count == wanted else 0
        if batch:
            batches.append((batch, last_at))
        return batches

    def _read_controls(self, index: int) -> float:
        """Put a message's local address in its place in the slot, and return its arrival time."""
        messages, slot, arrived_at = self._messages, _slot_of(index), _UNKNOWN
        at = slot + _CONTROLS
        end = at + messages.words[index * _HEADER // _WORD + _CONTROL_LENGTH]
        while at + _CONTROL_HEADER <= end:
            length, data = messages.words[at // _WORD], at + _CONTROL_HEADER
            level = messages.ints[(at + _WORD) // _INT]
            kind = messages.ints[(at + _WORD) // _INT + 1]
            if level == _SOL_SOCKET:
                if kind == _SO_TIMESTAMP:  # It is a `struct timeval`.
                    seconds = messages.words[data // _WORD]
                    arrived_at = seconds + messages.words[data // _WORD + 1] / 1e6
            elif self._is_ipv6:  # An `in6_pktinfo` has the address first.
                for part in range(4):
                    messages.ints[(slot + _LOCAL) // _INT + part] = messages.ints[
                        data // _INT + part
                    ]
            else:  # An `in_pktinfo` has it after an index.
                messages.ints[(slot + _LOCAL) // _INT] = messages.ints[data // _INT + 1]
            at += (max(length, _CONTROL_HEADER) + _WORD - 1) // _WORD * _WORD
        return arrived_at

    def _address_in(self, slot: int) -> Any:
        packed = intrinsics.bytes_at(self._messages.buffer, slot + _REMOTE, _CONTROLS - _REMOTE)
        address = self._addresses.get(packed)
        if address is None:
            if len(self._addresses) == _MOST_ADDRESSES:
                self._addresses.clear()
            address = _unpacked(packed, self._is_ipv6)
            if self._wants_local:
                address = CallerAddress(address)
                address.local = packed[_LOCAL - _REMOTE :][: 16 if self._is_ipv6 else 4]
            self._addresses[packed] = address
        return address


class BatchWriter:
    """Writes to one non-blocking socket. Only one thread may use it at a time."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._is_ipv6 = sock, sock.family == socket.AF_INET6
        self._messages, self._send = MessageArray(), _system_call("sendmmsg")
        self._addresses: dict[Any, tuple[Any, bytes]] = {}
        """By address: the object that was last given for it, and what goes in a slot for that."""

    def write(self, datagrams: Datagrams) -> Datagrams:
        """Returns those that it did not send, such as any for the other version of IP."""
        unsent: Datagrams = []
        batch: Datagrams = []
        messages, name_length = self._messages, 28 if self._is_ipv6 else 16
        for each in datagrams:
            datagram, packed = each[0], self._packed(each[1])
            if not packed or len(datagram) > _DATA_BYTES:
                unsent.append(each)
                continue
            slot, controls = _slot_of(len(batch)), len(packed) - (_CONTROLS - _REMOTE)
            intrinsics.copy_into(messages.buffer, slot + _REMOTE, packed)
            intrinsics.copy_into(messages.buffer, slot + _DATA, datagram)
            messages.set_lengths(len(batch), name_length, controls, len(datagram))
            batch.append(each)
            if len(batch) == _MESSAGES:
                self._flush(batch, unsent)
                batch = []
        self._flush(batch, unsent)
        return unsent

    def _flush(self, batch: Datagrams, unsent: Datagrams) -> None:
        """The system stops at a datagram that it cannot send, so that one is passed over."""
        done = 0
        while done < len(batch):
            pointer = self._messages.pointers[done]
            count = self._send(self._socket.fileno(), pointer, len(batch) - done, 0)
            if count <= 0:
                unsent.append(batch[done])
            done += max(count, 1)

    def _packed(self, address: Any) -> bytes:
        """The part of a slot from the remote address to the datagram. It is empty for an address
        that is not a number of this socket's family.
        """
        known = self._addresses.get(address)
        if known is None or (known[0] is not address and _local_of(known[0]) != _local_of(address)):
            if len(self._addresses) == _MOST_ADDRESSES:
                self._addresses.clear()
            known = self._addresses[address] = address, _packed(address, self._is_ipv6)
        return known[1]


def _local_of(address: Any) -> bytes:
    return address.local if type(address) is CallerAddress else b""


def _unpacked(name: bytes, is_ipv6: bool) -> tuple[Any, ...]:
    """A `struct sockaddr_in` or `sockaddr_in6`, as the socket module would give it."""
    port = int.from_bytes(name[2:4])
    if not is_ipv6:
        return socket.inet_ntop(socket.AF_INET, name[4:8]), port
    host, flow = socket.inet_ntop(socket.AF_INET6, name[8:24]), int.from_bytes(name[4:8])
    return host, port, flow, int.from_bytes(name[24:28], sys.byteorder)


def _packed(address: Any, is_ipv6: bool) -> bytes:
    if (len(address) == 4) != is_ipv6:
        return b""
    family, local = socket.AF_INET6 if is_ipv6 else socket.AF_INET, _local_of(address)
    try:
        host = socket.inet_pton(family, address[0])
    except OSError:
        return b""
    name: bytes = struct.pack("H", family) + address[1].to_bytes(2)
    # The control message sets the source address, and leaves the interface to the route.
    if is_ipv6:
        name += address[2].to_bytes(4) + host + struct.pack("I", address[3])
        level, kind, info = socket.IPPROTO_IPV6, _IPV6_PKTINFO, local + bytes(4)
    else:
        name += host
        level, kind, info = socket.IPPROTO_IP, _IP_PKTINFO, bytes(4) + local + bytes(4)
    control = struct.pack("Lii", _CONTROL_HEADER + len(info), level, kind) + info if local else b""
    return name.ljust(_CONTROLS - _REMOTE, b"\0") + control
