"""The result of a query, from any database that SQLAlchemy can reach. No password leaves this file."""

import re
from pathlib import Path

import pandas as pd

from bayesbed.core.errors import InputError
from bayesbed.core.options import option


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(re.match(r"[A-Za-z][\w+]+://", source))


def without_secrets(url: str) -> str:
    """Without the user, the password and the parameters, any of which may hold a secret."""
    scheme, _, rest = url.partition("://")
    credentials, _, place = rest.rpartition("@")
    return f"{scheme}://" if "?" in credentials else f"{scheme}://{re.split(r'[?;]', place)[0]}"


def queried(url: str, query: str | None) -> pd.DataFrame:
    """The query runs in a transaction that is never committed."""
    import sqlalchemy

    if not query:
        raise InputError(f"A database needs a query. Add {option('query', 'select date, site, occupied from beds')}.")
    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        address = None
    if address is None or "@" in f"{address.host}{address.database}":
        raise InputError("It is no SQLAlchemy URL. In a password, write @ as %40 and / as %2F.")
    if address.drivername == "sqlite" and "uri" not in address.query and not Path(address.database or "").is_file():
        raise InputError("There is no such SQLite file. After sqlite:/// comes its path.")
    try:
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
            return pd.DataFrame.from_records(result.all(), columns=list(result.keys()), coerce_float=True)
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        raise InputError(f"No driver for {address.drivername} is installed ({error}). Download files first.") from None
    except (sqlalchemy.exc.SQLAlchemyError, TypeError, ValueError) as error:
        reason = " ".join(str(getattr(error, "orig", None) or error).split())
        parameters = [value for name, values in address.normalized_query.items() for value in values if name != "host"]
        for secret in filter(None, [address.password, *parameters]):
            reason = reason.replace(secret, "***")
        raise InputError(f"The database cannot be read: {reason.rstrip('.')}. Check the URL and the query.") from None
