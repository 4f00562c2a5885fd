"""`tickwire serve`."""

from tickwire.net.address import DEFAULT_PORT
from tickwire.tools.cli import hosting, monitoring, online
from tickwire.tools.cli.common import PasswordOption, PublicFlag, RecordOption, load_game


def serve(
    game: hosting.GameArgument,
    port: hosting.PortOption = DEFAULT_PORT,
    public: PublicFlag = False,
    password: PasswordOption = None,
    address: hosting.AddressOption = None,
    key_file: hosting.KeyFileOption = None,
    ban_file: hosting.BanFileOption = None,
    metrics: monitoring.MetricsOption = None,
    dashboard: monitoring.DashboardFlag = False,
    dashboard_port: monitoring.DashboardPortOption = None,
    record: RecordOption = None,
    link: hosting.WeatherOption = None,
    rooms: hosting.RoomsFlag = False,
    workers: hosting.WorkersOption = 0,
    max_rooms: hosting.MaxRoomsOption = None,
    cert: hosting.CertOption = None,
    cert_key: hosting.CertKeyOption = None,
    origin: hosting.OriginOption = None,
    proxy: hosting.ProxyOption = None,
    insecure: hosting.InsecureFlag = False,
    via: online.ViaOption = None,
    backend: online.BackendOption = None,
    token_file: online.TokenFileOption = None,
    name: hosting.NameOption = "",
    lan: hosting.LanFlag = True,
    region: online.RegionOption = "default",
) -> None:
    """Run a dedicated server, on loopback unless it is --public."""
    watch = monitoring.Monitoring(metrics, dashboard, dashboard_port)
    options = hosting.Hosting(
        port, public, password, address, key_file, ban_file, watch, record, lan, via, link=link
    )
    options.use_rooms(rooms, workers, max_rooms)
    web = hosting.web_options(cert, cert_key, origin, proxy, insecure)
    options.run(load_game(game), web, hosting.Listing(backend, token_file, name, region, insecure))
