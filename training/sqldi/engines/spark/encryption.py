"""Keeping the database's password from whoever can reach Spark's ports or watch its network.

Even a local driver serves its tasks on a port, which by default asks for nothing.
"""

import secrets
from typing import TYPE_CHECKING

from psycopg.conninfo import conninfo_to_dict, make_conninfo

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext

WITHHELD_HINT = (
    "No password was sent to the executors, because Spark's connections are not encrypted. Turn on "
    "spark.authenticate and spark.network.crypto.enabled (on YARN, also Hadoop's RPC privacy), or "
    "give each executor a ~/.pgpass."
)

_CIPHERS = (
    "spark.network.crypto.enabled",
    "spark.authenticate.enableSaslEncryption",
    "spark.ssl.rpc.enabled",
)


def encrypt_where_possible(settings: "SparkConf") -> None:
    """Standalone and YARN clusters are left alone, since their daemons must be set up to match."""
    master = settings.get("spark.master") or ""
    if not master.startswith(("local", "k8s://")):
        return
    settings.setIfMissing("spark.authenticate", "true")
    settings.setIfMissing("spark.network.crypto.enabled", "true")
    settings.setIfMissing("spark.network.crypto.authEngineVersion", "2")
    # The fallback would authenticate without encrypting.
    settings.setIfMissing("spark.network.crypto.saslFallback", "false")
    if master.startswith("local-cluster"):  # For the others, Spark generates the secret.
        settings.setIfMissing("spark.authenticate.secret", secrets.token_hex(32))


def is_encrypted(context: "SparkContext") -> bool:
    settings = context.getConf()

    def is_on(name: str) -> bool:
        return (settings.get(name) or "").strip().lower() == "true"

    if context.master == "yarn":
        # Spark's secret travels through Hadoop's own connections.
        protection = context._jsc.hadoopConfiguration().get("hadoop.rpc.protection") or ""
        if protection.strip().lower() != "privacy":
            return False
    return is_on("spark.authenticate") and any(map(is_on, _CIPHERS))


def without_secrets(dsn: str) -> str:
    public = {
        name: value
        for name, value in conninfo_to_dict(dsn).items()
        if not name.endswith(("password", "secret", "_key"))
    }
    return make_conninfo("", **public)
