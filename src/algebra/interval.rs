//! Interval arithmetic with open or closed endpoints. Sign analysis alone cannot prove that 1 − σ(z) > 0.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub lower: Endpoint,
    pub upper: Endpoint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Endpoint {
    pub value: f64,
    /// Whether the endpoint is excluded.
    pub is_open: bool,
}

impl Endpoint {
    pub const fn new(value: f64, open: bool) -> Endpoint {
        Endpoint { value, is_open: open || value.is_infinite() }
    }

    fn times(self, other: Endpoint) -> Endpoint {
        let is_zero = |endpoint: Endpoint| endpoint.value == 0.0;
        match [self, other].into_iter().find(|endpoint| is_zero(*endpoint)) {
            Some(_) => Endpoint::new(
                0.0,
                [self, other].iter().all(|endpoint| endpoint.is_open || !is_zero(*endpoint)),
            ),
            None => Endpoint::new(self.value * other.value, self.is_open || other.is_open),
        }
    }
}

impl Interval {
    pub const ALL: Interval = Interval::open(f64::NEG_INFINITY, f64::INFINITY);
    pub const POSITIVE: Interval = Interval::open(0.0, f64::INFINITY);
    pub const NONNEGATIVE: Interval = Interval::closed(0.0, f64::INFINITY);

    pub const fn open(lower: f64, upper: f64) -> Interval {
        Interval { lower: Endpoint::new(lower, true), upper: Endpoint::new(upper, true) }
    }

    pub const fn closed(lower: f64, upper: f64) -> Interval {
        Interval { lower: Endpoint::new(lower, false), upper: Endpoint::new(upper, false) }
    }

    pub fn is_positive(self) -> bool {
        self.lower.value > 0.0 || (self.lower.value == 0.0 && self.lower.is_open)
    }

    pub fn is_negative(self) -> bool {
        self.negated().is_positive()
    }

    pub fn is_nonnegative(self) -> bool {
        self.lower.value >= 0.0
    }

    pub fn is_nonpositive(self) -> bool {
        self.upper.value <= 0.0
    }

    pub fn is_nonzero(self) -> bool {
        self.is_positive() || self.is_negative()
    }

    pub fn negated(self) -> Interval {
        let negate = |endpoint: Endpoint| Endpoint::new(-endpoint.value, endpoint.is_open);
        Interval { lower: negate(self.upper), upper: negate(self.lower) }
    }

    /// Returns the smallest interval that contains `endpoints`. A NaN endpoint gives the real line.
    fn from_endpoints(endpoints: &[Endpoint]) -> Interval {
        if endpoints.iter().any(|endpoint| endpoint.value.is_nan()) {
            return Interval::ALL;
        }
        let find_extreme = |sign: f64| {
            let value =
                endpoints.iter().map(|endpoint| sign * endpoint.value).fold(f64::INFINITY, f64::min) * sign;
            Endpoint::new(value, endpoints.iter().all(|endpoint| endpoint.is_open || endpoint.value != value))
        };
        Interval { lower: find_extreme(1.0), upper: find_extreme(-1.0) }
    }

    pub fn union(self, other: Interval) -> Interval {
        Interval::from_endpoints(&[self.lower, self.upper, other.lower, other.upper])
    }

    pub fn intersection(self, other: Interval) -> Interval {
        let select_tighter = |a: Endpoint, b: Endpoint, sign: f64| match sign * a.value > sign * b.value {
            _ if a.value == b.value => Endpoint::new(a.value, a.is_open || b.is_open),
            true => a,
            false => b,
        };
        Interval {
            lower: select_tighter(self.lower, other.lower, 1.0),
            upper: select_tighter(self.upper, other.upper, -1.0),
        }
    }

    pub fn add_interval(self, other: Interval) -> Interval {
        let add = |a: Endpoint, b: Endpoint| Endpoint::new(a.value + b.value, a.is_open || b.is_open);
        Interval::from_endpoints(&[add(self.lower, other.lower), add(self.upper, other.upper)])
    }

    pub fn multiply_interval(self, other: Interval) -> Interval {
        let (a, b, c, d) = (self.lower, self.upper, other.lower, other.upper);
        Interval::from_endpoints(&[a.times(c), a.times(d), b.times(c), b.times(d)])
    }

    /// Returns the image under `function`, which must be strictly monotone on this interval.
    pub fn map_monotone(self, function: impl Fn(f64) -> f64) -> Interval {
        // Adding 0 turns −0 into 0, whose reciprocal has the sign of the interior of the interval.
        Interval::from_endpoints(
            &[self.lower, self.upper]
                .map(|endpoint| Endpoint::new(function(endpoint.value + 0.0), endpoint.is_open)),
        )
    }

    pub fn abs(self) -> Interval {
        self.union(self.negated()).intersection(match self {
            _ if self.is_nonnegative() => self,
            _ if self.is_nonpositive() => self.negated(),
            _ => Interval::NONNEGATIVE,
        })
    }

    /// The range of a power with a fixed exponent, wherever that power is defined.
    pub fn powf(self, exponent: f64) -> Interval {
        let raise = |base: Interval| base.map_monotone(|x| x.powf(exponent));
        match exponent.rem_euclid(2.0) {
            0.0 => raise(self.abs()),
            1.0 if self.is_nonnegative() || exponent > 0.0 => raise(self),
            1.0 if self.is_nonpositive() => raise(self.negated()).negated(),
            1.0 => Interval::ALL,
            _ => raise(self.intersection(Interval::NONNEGATIVE)),
        }
    }
}
