"""Accounts, and what they have saved."""

from typing import Annotated

from pydantic import Field, JsonValue, StringConstraints

from tickwire.backend.models.base_models import Person, RequestModel, ResponseModel

SERVER_KEYS = "server/"
"""What the keys of the records that only game servers write begin with."""

Name = Annotated[str, StringConstraints(max_length=128)]
Password = Annotated[str, StringConstraints(max_length=256)]
NewPassword = Annotated[str, StringConstraints(min_length=8, max_length=256)]
Key = Annotated[str, StringConstraints(max_length=128, pattern=r"^[^\x00-\x1f\x7f]+$")]


class Login(RequestModel):
    name: Name
    password: Password


class Registration(RequestModel):
    name: Name
    password: NewPassword


class PasswordChange(RequestModel):
    password: Password
    new_password: NewPassword


class Confirmation(RequestModel):
    password: Password = ""
    """Empty for a guest, who has no password."""


class BanRequest(RequestModel):
    reason: Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")] = ""
    seconds: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """None means for ever."""
    erase_scores: bool = False


class LoginSession(ResponseModel):
    token: str = Field(repr=False)
    expires: float
    account: Person


class RecordInfo(ResponseModel):
    key: str
    etag: str
    public: bool
    size: int
    updated: float


class Record(ResponseModel):
    value: JsonValue
    etag: str
