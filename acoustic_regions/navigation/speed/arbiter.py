"""Select the limit to send to Nav2's controller, which obeys the most recent message.

Invariant: the result is never higher than the limit that would apply without the governor.
"""

from acoustic_regions.navigation.speed.limit import Limit


class Arbiter:
    """Combines the policy's limit with Nav2's, and with that of other publishers on the output."""

    def __init__(self, max_speed: float | None, upstream: Limit | None) -> None:
        self.max_speed = max_speed
        self.upstream = upstream
        """Nav2's current limit or a lower bound of it. None if it is unknown."""
        self.has_other_publisher = False
        self._is_sole_publisher = False
        # None: another publisher may have sent a limit before this node subscribed.
        self._other_limit: Limit | None = None
        self._sent_limit = Limit()
        self._must_forward = False

    @property
    def has_unit_mismatch(self) -> bool:
        """Whether `upstream` is in m/s and there is no `max_speed` to convert it with."""
        return not Limit(1.0).is_comparable(self.upstream or Limit(), self.max_speed)

    def update_upstream(self, limit: Limit) -> None:
        """Record a `limit` that Nav2 has just sent to the governor."""
        self.upstream = limit
        self._must_forward = bool(limit)

    def update_other_limit(self, limit: Limit) -> None:
        """Record a `limit` that another publisher sent directly to the controller."""
        self._other_limit = limit
        self.has_other_publisher, self._is_sole_publisher = True, False

    def set_other_publisher_count(self, count: int, is_discovery_complete: bool) -> None:
        """Record the number of other publishers on the output topic."""
        self.has_other_publisher = count > 0
        self._is_sole_publisher = is_discovery_complete and not self.has_other_publisher
        if self._is_sole_publisher:
            self._other_limit = Limit()  # every message of a later publisher will be received

    def select_limit(self, policy_limit: Limit) -> Limit | None:
        """Return the limit that the controller should have, or None to leave it unchanged."""
        must_forward, self._must_forward = self._must_forward, False
        if self.upstream is None:
            return None
        limit = policy_limit.clamp_to(self.upstream, self.max_speed)
        if not self._is_sole_publisher:
            # A new upstream limit is always forwarded once, as it would be without the governor.
            fallback = self._sent_limit.clamp_to(limit, self.max_speed) if must_forward else Limit()
            limit = self._clamp_to_active_limits(limit) or fallback
            if not limit:
                return None
        self._sent_limit = limit
        return limit

    def _clamp_to_active_limits(self, limit: Limit) -> Limit:
        """Clamp to each limit that the controller may have. Return no limit if one is unknown."""
        for ceiling in (self._sent_limit, self._other_limit):
            if ceiling is None or not limit.is_comparable(ceiling, self.max_speed):
                return Limit()
            limit = limit.clamp_to(ceiling, self.max_speed)
        return limit
