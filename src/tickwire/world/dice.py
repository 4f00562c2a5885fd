"""`game.random`."""

from random import Random

from tickwire import math


class Dice(Random):
    """The usual distributions that need a logarithm get it from `tw.math`, and keep no spare."""

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return mu + sigma * radius * math.cos(math.tau * self.random())

    normalvariate = gauss

    def lognormvariate(self, mu: float, sigma: float) -> float:
        return math.exp(self.gauss(mu, sigma))

    def expovariate(self, lambd: float = 1.0) -> float:
        return -math.log(1 - self.random()) / lambd
