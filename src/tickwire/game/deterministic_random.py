"""`game.random`."""

from random import Random

from tickwire import math


class DeterministicRandom(Random):
    """A `Random` that gives the same numbers on every platform.

    Its distributions use `tw.math` in place of the C library, and `gauss` caches no second value.
    """

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        radius = math.sqrt(2 * self.expovariate())
        return mu + sigma * radius * math.cos(math.tau * self.random())

    normalvariate = gauss

    def lognormvariate(self, mu: float, sigma: float) -> float:
        return math.exp(self.gauss(mu, sigma))

    def expovariate(self, lambd: float = 1.0) -> float:
        return -math.log(1 - self.random()) / lambd

    def paretovariate(self, alpha: float) -> float:
        return math.exp(self.expovariate(alpha))

    def weibullvariate(self, alpha: float, beta: float) -> float:
        return alpha * math.pow(self.expovariate(), 1 / beta)

    def gammavariate(self, alpha: float, beta: float) -> float:
        """By the method of Marsaglia and Tsang. `betavariate` is made of two of these."""
        if not (alpha > 0 and beta > 0):
            raise ValueError("alpha and beta must be positive")
        if alpha < 1:
            return self.gammavariate(alpha + 1, beta) * math.exp(-self.expovariate(alpha))
        d = alpha - 1 / 3
        while True:
            x = self.gauss()
            root = 1 + x / math.sqrt(9 * d)
            v = root * root * root
            if v > 0 and -self.expovariate() < x * x / 2 + d * (1 - v + math.log(v)):
                return d * v * beta

    def vonmisesvariate(self, mu: float, kappa: float) -> float:
        """By rejection sampling, from a normal distribution, or a uniform one for a small kappa."""
        narrowing = 4 * kappa / (math.pi * math.pi) if kappa > 1 else 0
        while True:
            x = self.gauss() / math.sqrt(narrowing) if narrowing else self.uniform(-1, 1) * math.pi
            half = math.sin(x / 2)
            shortfall = 2 * kappa * half * half - narrowing * x * x / 2
            if abs(x) <= math.pi and not self.expovariate() < shortfall:
                return (mu + x) % math.tau

    def binomialvariate(self, n: int = 1, p: float = 0.5) -> int:
        if n < 0 or not 0 <= p <= 1:
            raise ValueError("n cannot be negative, and p must be from 0 to 1")
        return sum(self.random() < p for _ in range(n))
