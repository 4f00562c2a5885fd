"""Making accounts, and signing in and out."""

from tickwire.backend import models
from tickwire.backend.service import attempts, display_names, logins, tokens
from tickwire.backend.service.calls import RouteCall, Routes, Who
from tickwire.backend.service.people import existing, person
from tickwire.backend.service.problems import Problem, or_404
from tickwire.backend.service.tables import accounts, sessions

route = Routes("accounts")


@route("POST /accounts/guest", Who.ANYONE)
def new_guest(call: RouteCall) -> models.LoginSession:
    """Make an account that has no name. Its token is the only way to it, until it is upgraded."""
    attempts.spend(call.db, attempts.on_new("accounts", call.host))
    call.db.insert(accounts, id=(id := call.db.new_id()), created=call.db.now)
    return tokens.open_session(call.db, models.Person(id=id, name=None))


@route("POST /accounts", Who.ANYONE)
def register(call: RouteCall, wanted: models.Registration) -> models.LoginSession:
    login = _new_login(call, wanted)
    call.db.insert(accounts, id=(id := call.db.new_id()), created=call.db.now, **login)
    return tokens.open_session(call.db, models.Person(id=id, name=login["name"]))


@route("POST /account/upgrade", Who.PLAYER)
def upgrade(call: RouteCall, wanted: models.Registration) -> models.LoginSession:
    """Give a guest a name and a password. It keeps its id, its token and all that it has."""
    call.service.database.read(call.identify)
    login = _new_login(call, wanted)
    if call.me.name is not None:
        raise Problem(409, "not_a_guest", "this account has a name already")
    call.db.change(accounts, {"id": call.me.id}, **login)
    return tokens.open_session(call.db, person(existing(call.db, call.me.id)), call.token)


def _new_login(call: RouteCall, wanted: models.Registration) -> dict[str, str]:
    name, folded = logins.clean_name(wanted.name), logins.folded(wanted.name)
    limits = attempts.on_new("accounts", call.host)
    call.service.database.write(lambda db: attempts.spend(db, limits))
    password = logins.hashed(wanted.password, call.service.password_hasher)
    display_names.reserve(call.db, folded, call.player.id if call.player else None)
    if call.db.get(accounts, folded=folded):
        raise Problem(409, "name_taken", "that name is taken")
    return {"name": name, "folded": folded, "password": password}


@route("POST /sessions", Who.ANYONE)
def log_in(call: RouteCall, login: models.Login) -> models.LoginSession:
    account = logins.check_password(call, login.name, login.password)
    tokens.check_ban(account, call.db.now)
    return tokens.open_session(call.db, person(account))


@route("POST /sessions/current/renew", Who.PLAYER)
def renew(call: RouteCall) -> models.LoginSession:
    """Give this token its whole life again."""
    return tokens.open_session(call.db, person(call.me), call.token)


@route("DELETE /sessions/current", Who.PLAYER | Who.BANNED)
def log_out(call: RouteCall) -> None:
    call.db.delete(sessions, digest=tokens.digest(call.token))


@route("DELETE /sessions/others", Who.PLAYER | Who.BANNED)
def log_out_elsewhere(call: RouteCall) -> None:
    call.db.delete(sessions, sessions.c.digest != tokens.digest(call.token), account=call.me.id)


@route("PUT /account/password", Who.PLAYER)
def change_password(call: RouteCall, change: models.PasswordChange) -> None:
    """This also revokes the account's other tokens."""
    account, _ = call.service.database.read(call.identify)
    if not (account and account.name):
        raise Problem(409, "guest", "a guest has no password; upgrade it")
    password = logins.hashed(change.new_password, call.service.password_hasher)
    logins.check_password(call, account.name, change.password)
    call.db.change(accounts, {"id": account.id}, password=password)
    log_out_elsewhere(call)


@route("PUT /account/display-name", Who.PLAYER)
def set_display_name(call: RouteCall, wanted: models.DisplayName) -> models.Person:
    """A guest can have one too. It cannot be the login name of another account."""
    attempts.spend(call.db, attempts.on_display_names(call.me.id))
    display_names.change(call.db, call.me.id, wanted.display_name)
    return person(existing(call.db, call.me.id))


@route("GET /account", Who.PLAYER)
def who_am_i(call: RouteCall) -> models.Person:
    return person(call.me)


@route("GET /accounts", Who.PLAYER | Who.SERVER)
def find_account(call: RouteCall, name: models.Name) -> models.Person:
    return person(or_404(call.db.get(accounts, folded=logins.folded(name)), "account of that name"))
