"""An on-board unit on the FlexStack ETSI stack, with a UDP socket for its radio.

That stack is under the AGPL, so this is a program of its own, which shares nothing with cotick but datagrams.
It stands at the given place, warns once it has heard a car, and prints what it hears, a line of JSON each.
"""

import json
import socket
import sys
from datetime import UTC, datetime

from flexstack.applications.road_hazard_signalling_service.emergency_vehicle_approaching_service import (
    EmergencyVehicleApproachingService,
)
from flexstack.btp.router import Router as BtpRouter
from flexstack.facilities.ca_basic_service.ca_basic_service import CooperativeAwarenessBasicService
from flexstack.facilities.ca_basic_service.cam_transmission_management import VehicleData
from flexstack.facilities.decentralized_environmental_notification_service.den_service import (
    DecentralizedEnvironmentalNotificationService,
)
from flexstack.geonet.gn_address import MID, ST, GNAddress, M
from flexstack.geonet.mib import MIB
from flexstack.geonet.router import Router
from flexstack.linklayer.link_layer import LinkLayer
from flexstack.security.certificate import OwnCertificate
from flexstack.security.certificate_library import CertificateLibrary
from flexstack.security.ecdsa_backend import PythonECDSABackend
from flexstack.security.sign_service import SignService


class UdpLink(LinkLayer):
    def __init__(self, receive_callback, port, peer_port):
        super().__init__(receive_callback)
        self.socket, self._peer = socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", peer_port)
        self.socket.bind(("127.0.0.1", port))

    def send(self, packet):
        self.socket.sendto(packet, self._peer)


def signer():
    """The stack sends no DENM unsigned, so the unit makes an authority, and has it issue a ticket."""
    backend = PythonECDSABackend()
    content = {
        "id": ("name", "unit"),
        "cracaId": bytes(3),
        "crlSeries": 0,
        "validityPeriod": {"start": 0, "duration": ("years", 100)},
        "appPermissions": [{"psid": 37}],
        "verifyKeyIndicator": ("verificationKey", ("ecdsaNistP256", ("fill", None))),
    }
    anything = {
        "subjectPermissions": ("all", None),
        "minChainLength": 2,
        "chainLengthRange": 0,
        "eeType": (b"\0", 1),
    }
    root = OwnCertificate.initialize_certificate(backend, content | {"certIssuePermissions": [anything]})
    library = CertificateLibrary(backend, [root], [], [])
    library.add_own_certificate(OwnCertificate.initialize_certificate(backend, content, root))
    return SignService(backend, library)


def tell(message):
    print(json.dumps(message, default=bytes.hex), flush=True)


def main(port, peer_port, latitude, longitude, heading_deg):
    address = GNAddress(M.GN_MULTICAST, ST.PASSENGER_CAR, MID(b"\x02\0\0\0\0\x2a"))
    router = Router(MIB(itsGnLocalGnAddr=address), signer())
    router.link_layer = link = UdpLink(router.gn_data_indicate, int(port), int(peer_port))
    transport = BtpRouter(router)
    router.register_indication_callback(transport.btp_data_indication)
    vehicle = VehicleData(station_id=4242, station_type=5)
    awareness = CooperativeAwarenessBasicService(transport, vehicle)
    notification = DecentralizedEnvironmentalNotificationService(transport, vehicle)
    notification.denm_reception_management.feed_ldm = tell
    awareness.cam_reception_management.add_application_callback(tell)
    transport.freeze_callbacks()

    fix = {
        "lat": latitude,
        "lon": longitude,
        "speed": 0.0,
        "track": heading_deg,
        "time": datetime.now(UTC).isoformat(),
    }
    router.refresh_ego_position_vector(fix)
    awareness.cam_transmission_management.location_service_callback(fix)
    awareness.start()
    tell("ready")
    link.receive_callback(link.socket.recv(2048))
    EmergencyVehicleApproachingService(notification, duration=1000).trigger_denm_sending(fix)
    while True:
        link.receive_callback(link.socket.recv(2048))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
