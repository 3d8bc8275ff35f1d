"""Publishers, subscriptions, QoS profiles and message conversion."""
