"""The address rule: where a customer's URL may make us connect.

The blocks are listed here because `ipaddress.is_global` passes multicast, NAT64 and 6to4, and
changes between Python versions.
"""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_BLOCKED = tuple(
    ip_network(block)
    for block in (
        "0.0.0.0/8",  # this host
        "10.0.0.0/8",  # private use
        "100.64.0.0/10",  # shared by carriers
        "127.0.0.0/8",  # loopback
        "168.63.129.16/32",  # Azure's host services
        "169.254.0.0/16",  # link-local, where clouds keep instance credentials
        "172.16.0.0/12",  # private use
        "192.0.0.0/24",  # IETF protocols
        "192.0.2.0/24",  # examples
        "192.88.99.0/24",  # 6to4 relays
        "192.168.0.0/16",  # private use
        "198.18.0.0/15",  # test labs
        "198.51.100.0/24",  # examples
        "203.0.113.0/24",  # examples
        "224.0.0.0/3",  # multicast, future use and broadcast
        "2001::/23",  # IETF protocols, Teredo among them
        "2001:db8::/32",  # examples
        "2002::/16",  # 6to4
        "3fff::/20",  # examples
    )
)


def is_public(address: Address) -> bool:
    """Whether the address is an ordinary host on the internet."""
    address = _unmapped(address)
    if address in _NAT64:
        address = IPv4Address(address.packed[-4:])
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return not any(address in block for block in _BLOCKED)


def is_exempt(address: Address, allow_networks: Sequence[Network]) -> bool:
    """Whether the operator has lifted the rule for this address."""
    address = _unmapped(address)
    return any(address in network for network in allow_networks)


def may_connect(address: str, allow_networks: Sequence[Network], *, tls: bool) -> bool:
    """TLS may go to any public address; plain HTTP, and all else, only to exempt ones."""
    parsed = ip_address(address)
    return is_exempt(parsed, allow_networks) or (tls and is_public(parsed))


def _unmapped(address: Address) -> Address:
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
