"""Finds out why a device is not heard: tries each layer in turn, and names the first that fails."""

from cotick.gateway.doctor.datagrams import examine_ports
from cotick.gateway.doctor.findings import Examination, Fault, Finding
from cotick.gateway.doctor.mqtt import examine_broker
from cotick.gateway.doctor.traffic import Traffic
from cotick.gateway.reach import Reach

__all__ = ["Examination", "Finding", "Traffic", "examine"]


def examine(reach: Reach, traffic: Traffic, examination: Examination) -> None:
    try:
        if reach.broker:
            examine_broker(reach.broker, traffic, examination)
        else:
            examine_ports(reach.send_to, reach.listen, traffic, examination)
        if reach.broker or reach.listen:
            traffic.judge(examination)
    except Fault as fault:
        examination.note(fault.check, "FAULT", str(fault))
