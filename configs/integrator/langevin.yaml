# @package _global_
integrator: langevin # constant temperature and volume
friction: 0.1
pressure: null # of nose_hoover
