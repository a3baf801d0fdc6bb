# @package _global_
integrator: nose_hoover # constant temperature and pressure
pressure: 8.0
friction: null # of langevin
